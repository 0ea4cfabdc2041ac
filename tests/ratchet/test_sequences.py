"""Random sequences of edits, git commands, verdicts and pauses."""

import os
import random

import pytest

from perpetuum.ratchet.attempt import collect
from perpetuum.ratchet.handover import take_hold

NAMES = ["a", "b", "c", "d", "d/e", "f"]
AGENTS_GIT = [":", ":", "git add -A", "git add -A; git commit -qm Own", "git stash -qu", "git reset -q --hard"]
OWNERS_GIT = [":", "git add -u", "git add -A; git commit -qm Mine"]


def edits(dice, commands):
    script = []
    for name in dice.sample(NAMES, 2):
        write = f"printf '{dice.random()}\\r\\n' > {name}"
        moves = [f"rm -rf {name}; {write}", write, f"rm -rf {name}", f"chmod +x {name}", f"ln -sfn nowhere/x {name}"]
        script.append(("mkdir -p d && " if "/" in name else "") + dice.choice(moves))
    return "".join(f"({step}) || true;" for step in [*script, dice.choice(commands)])


def contents(repo):
    return {path: found for path, found in repo.files().items() if found[1] is not False}


@pytest.mark.parametrize("seed", range(int(os.environ.get("RATCHET_SEEDS", "3"))))
def test_what_is_set_aside_comes_back_and_what_is_kept_is_what_passed(repo, seed):
    dice = random.Random(seed)
    repo.start("echo '* text=auto' > .git/info/attributes;" + edits(dice, OWNERS_GIT))
    for _ in range(8):
        if dice.random() < 0.4:
            released = collect(repo.checkout, repo.position, "pause")
            repo.sh(edits(dice, OWNERS_GIT) + "git gc -q --prune=now")
            repo.position = take_hold(repo.open(), released.position, released.tree).position
        before, staged = contents(repo), repo.sh("git ls-files -s")
        attempt = repo.check(repo.turn(edits(dice, AGENTS_GIT)))
        if attempt.changes and dice.random() < 0.5:
            gated = contents(repo)
            repo.keep(attempt)
            differing = repo.sh(f"git diff --no-renames --name-only HEAD {attempt.tree}").split()
            assert not {change.path for change in attempt.changes} & set(differing)
            assert contents(repo) == gated
        else:
            repo.set_aside(attempt)
            assert (contents(repo), repo.sh("git ls-files -s")) == (before, staged)
