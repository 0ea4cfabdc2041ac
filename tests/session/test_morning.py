"""`drop`, `merge`, `remove` and `cancel --all`, typed into each host's interactive program."""

import html

from tests.rig import until
from tests.rig.fixtures import mainly_on
from tests.session.test_interactive import Held, queue


@mainly_on("codex")
def test_a_drop_waits_for_the_turn_and_the_rest_is_merged_and_removed(owner, terminal):
    second = Held()
    worker, screen = owner.script({2: second}), terminal(owner.host)
    start = owner.git("branch", "--show-current")
    screen.say(f"{owner.prefix}loop task --branch night --max-iterations 3")
    second.wait()
    queue(owner, screen, "drop 1 it's too early")
    second.released.set()
    screen.wait_for("ended: max_iterations")
    assert owner.git("ls-tree", "--name-only", "night").count("step") == 2 and owner.status["gone"] == [1]
    assert "Their reason: it's too early" in html.unescape(worker.briefs[-1][1])

    for command, said in (("remove", "Nothing was removed"), ("merge --squash", "Merged 4 commits")):
        screen.say(owner.prefix + command)
        screen.wait_for(said)
    assert owner.git("rev-parse", f"{start}^{{tree}}") == owner.git("rev-parse", "night^{tree}")
    for command, said in (("cancel --all", "ended already"), ("remove", "Deleted the records")):
        screen.say(owner.prefix + command)
        screen.wait_for(said)
    assert until(lambda: not (owner.desk.repo / ".git/perpetuum/task").exists())
