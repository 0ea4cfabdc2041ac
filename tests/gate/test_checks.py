"""Checks as they really behave."""

from datetime import timedelta

import pytest

from perpetuum.core.errors import Refused
from perpetuum.execution.process import started_at
from perpetuum.gate.checks import DETAIL_BYTES

DAEMON = "python -c \"import os, time; os.setsid(); print(os.getpid(), file=open('.git/pids', 'a'), flush=True); \
time.sleep(600)\" & while ! test -s .git/pids; do sleep 0.05; done"


@pytest.fixture
def green(shop):
    shop.commit({"check.sh": ":"})
    shop.begin(check=("sh check.sh",))
    return shop


def survivors(shop):
    return [pid for pid in shop.read(".git/pids").split() if started_at(int(pid))]


def test_a_red_check_may_stay_red_and_locks_once_it_is_green(shop):
    shop.begin(check=("test -f a", "test -f done"))
    assert "`test -f done` still fails" in shop.keeps("echo x > b", claim=True).doubt
    shop.refuses("rm a; touch done", "`test -f a` now fails")
    shop.keeps("touch done")
    shop.refuses("rm done", "`test -f done` now fails")
    assert shop.attempt(claim=True).verified


def test_a_newly_failing_check_is_run_once_more(shop):
    shop.begin(check=("! rm .git/bad-luck",))
    assert "Flaky" in shop.keeps("echo x > a; touch .git/bad-luck").notes[0]


@pytest.mark.parametrize(("check", "cause"), [("no-such-tool", "not found"), ("./a", "chmod"), ("sleep 600", "watch")])
def test_a_check_that_gives_no_verdict_is_refused_at_the_start(shop, check, cause):
    with pytest.raises(Refused, match=cause):
        shop.begin(check=(check,), check_timeout=timedelta(seconds=2))


def test_a_timeout_ends_the_whole_process_tree(shop):
    shop.commit({"check.sh": "exit 1"})
    shop.begin(check=("sh check.sh",), check_timeout=timedelta(seconds=3))
    shop.refuses({"check.sh": f"sleep 600 & echo $! >> .git/pids; {DAEMON}; sleep 600"}, "did not finish within 3s")
    assert not survivors(shop)


def test_a_server_left_behind_holds_nothing_up(green):
    green.keeps({"check.sh": DAEMON})
    assert not survivors(green)


def test_a_flood_goes_to_the_evidence_and_the_cause_to_the_brief(green):
    flood = "python -c \"print('noise ' * 10 ** 7); print('chatter\\n' * 5 * 10 ** 6)\""
    green.refuses({"check.sh": f"echo 'error: the cause'; {flood}; printf '\\377\\033[31m the end'; exit 1"}, "fails")
    logs = list(green.loop.evidence("1").glob("check-1*.log"))
    assert all(log.stat().st_size > 10**8 for log in logs)
    assert logs.pop().read_bytes().endswith(b"\xff\x1b[31m the end")
    assert "error: the cause" in green.brief
    assert "\ufffd the end" in green.brief
    assert len(green.brief) < 5000


def test_a_key_in_the_output_stays_out_of_the_journal_and_the_brief(green):
    key = "ghp_" + "a1" * 18
    green.refuses({"check.sh": f"echo denied for {key}; exit 1"}, "fails")
    assert "denied for" in green.brief
    assert key not in green.brief + green.loop.journal.path.read_text()


def test_what_a_check_reformats_is_checked_again_and_then_committed(shop):
    shop.begin(check=("! grep BAD a", "tr a-z A-Z < a > .git/neat; cp .git/neat a"))
    shop.keeps("echo good > a")
    assert (shop.sh("git show HEAD:a"), shop.status()) == ("GOOD", "")
    shop.refuses("echo bad > a", "`! grep BAD a` now fails")


def test_a_check_that_never_settles_is_refused_with_the_files_name(shop):
    shop.begin(check=("echo more >> a",))
    shop.refuses("echo x > a; echo x > b", "every time they run: a")


def test_artefacts_are_neither_progress_nor_committed(shop):
    shop.begin(check=("echo $$ > coverage.txt; touch run-$$.log; echo $$ > c",))
    assert shop.attempt("echo 1 > coverage.txt", claim=False).outcome == "unchanged"
    shop.keeps("echo x > a")
    assert (shop.committed(), shop.read("c")) == (["a"], b"c\n")
    assert shop.attempt().outcome == "unchanged"


def test_the_gate_stops_at_the_first_check_that_refuses_and_says_so(shop):
    noisy = "test ! -e bad || ! yes 'x\ny' | head -2001"
    shop.begin(check=("false", noisy, "echo ran >> .git/later"))
    shop.sh(": > .git/later")
    detail = shop.refuses("touch bad", "now fails").refusal.detail
    assert (shop.read(".git/later"), len(detail.encode()) <= DETAIL_BYTES) == (b"", True)
    assert "Not run, as that came first: `echo ran >> .git/later`" in shop.brief


def test_without_tests_the_output_tells_one_failure_from_another(shop):
    shop.begin(check=("cat a; false",))
    counts = []
    for edit in ("echo 1 > b", "echo 2 > b", "echo other > a"):
        shop.keeps(edit)
        counts.append(shop.state.worker.same_failure)
    assert counts == [1, 2, 0]


def test_a_green_check_leaves_no_output_in_the_state(shop):
    shop.begin(check=("echo fine", "echo broken; false"))
    assert [check.excerpt for check in shop.state.worker.measured.checks] == ["", "broken"]


def test_stale_bytecode_cannot_pass_for_the_attempt(shop):
    shop.commit({"app.py": "assert 1\n"})
    shop.begin(check=("python -c 'import app'",))
    same_size_and_time = "cp -p app.py .git/old; echo 'assert 0' > app.py; touch -r .git/old app.py"
    shop.refuses(f"python -m compileall -q app.py; {same_size_and_time}", "now fails")
