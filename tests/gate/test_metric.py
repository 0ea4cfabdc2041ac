from datetime import timedelta

import pytest

from perpetuum.core.errors import Refused
from perpetuum.gate.last_number import Unreadable, last_number


@pytest.mark.parametrize(
    ("output", "value"),
    [
        ("loss: 1e-3", 0.001),
        ("-0.5", -0.5),
        ("93.2%", 93.2),
        ("epoch 3\r\nscore=.5\r\n", 0.5),
        ("took 12.5ms.", 12.5),
        ("\x1b[32m42\x1b[0m", 42),
        ("\ufeff7", 7),
        ("−2", -2),
        ('{"best": 0.9, "f1": 0.8}', 0.8),
        ("0.7 (top-5, v1.2)", 0.7),
    ],
)
def test_the_last_number_is_read(output, value):
    assert last_number(output) == value


@pytest.mark.parametrize("output", ["1,234", "1 234", "3/4", "1.2.3", "12:30", "5k", "3 ± 1", "1-2", "0x10", "1m30s"])
def test_an_ambiguous_number_gets_a_message(output):
    with pytest.raises(Unreadable, match="more than one way"):
        last_number(f"result: {output}")


@pytest.mark.parametrize("output", ["nan", "NaN", "-inf", "Infinity", "1e999", "None", "NaNms", "infs"])
def test_an_earlier_number_never_stands_in_for_a_void_one(output):
    with pytest.raises(Unreadable, match="not a finite number"):
        last_number(f"epoch 1\nloss: {output}")


def score(value):
    return {"model.sh": f"echo {value}\n"}


@pytest.fixture
def lab(shop):
    shop.commit({**score(10), "bench.sh": ". ./model.sh\n"})
    return shop


@pytest.mark.parametrize(("direction", "better", "worse"), [("minimize", 8, 9), ("maximize", 12, 11)])
def test_only_a_better_number_is_kept_and_every_trial_is_remembered(lab, direction, better, worse):
    lab.begin(metric="sh bench.sh", repairs=2, **{direction: True})
    assert lab.state.worker.measured.metric == 10
    lab.keeps(score(better), "Cache it")
    lab.refuses(score(worse), f"is {worse}, no better than {better}", "Unroll it")
    lab.refuses(score(f"{better}.0"), "no better", "Inline it")
    trials = [("Cache it", better), ("Unroll it", worse), ("Inline it", better)]
    assert [(each.summary, each.metric) for each in lab.verdicts()] == trials
    for text in (f"{better}.0", f"Unroll it: the metric is {worse}", "Inline it"):
        assert text in lab.brief


def test_what_is_no_number_is_never_better(lab):
    lab.begin(metric="sh bench.sh", minimize=True, check_timeout=timedelta(seconds=3))
    lab.refuses(score("nan"), "not a finite number")
    lab.refuses(score("-inf"), "not a finite number")
    lab.refuses(score("done"), "printed no number")
    lab.refuses(score("1 >&2"), "printed no number")
    lab.refuses(score("1,5"), "more than one way")
    lab.refuses(score("1; exit 3"), "exit status 3")
    lab.refuses(score("1; sleep 600"), "did not finish")
    assert lab.state.worker.measured.metric == 10


def test_a_metric_without_a_number_is_refused_at_the_start(shop):
    with pytest.raises(Refused, match="printed no number"):
        shop.begin(metric="echo fine", minimize=True)
    assert not (shop.root / ".git/perpetuum/main").exists()


def test_min_delta_and_target(shop):
    shop.commit(score(0.3))
    shop.begin(metric="sh model.sh", minimize=True, min_delta=0.1, target=0.1)
    shop.refuses(score(0.25), "within 0.1 of the best")
    assert "the target is 0.1 or less" in shop.keeps(score(0.2), claim=True).doubt
    shop.keeps(score(0.1))
    assert (shop.state.reason, shop.state.verified) == ("completed", True)


def test_a_plateau_counts_trials_since_the_last_gain(lab):
    lab.begin(metric="sh bench.sh", maximize=True, plateau=2)
    for value in (9, 11, 8, 7):
        lab.attempt(score(value))
    assert (lab.state.reason, lab.read("model.sh")) == ("plateau", b"echo 11\n")


def test_a_better_number_does_not_excuse_a_check(lab):
    lab.begin(metric="sh bench.sh", minimize=True, check=("test -f a",))
    assert lab.refuses("echo 'echo 1' > model.sh; rm a", "now fails").metric is None


def test_the_metrics_script_cannot_be_edited(lab):
    lab.begin(metric="sh bench.sh", minimize=True, protect=("bench.sh",))
    lab.refuses({"bench.sh": "echo 1"}, "protected: bench.sh")


def test_nor_can_the_agents_code_edit_it_while_the_checks_run(lab):
    lab.begin(metric="sh bench.sh", minimize=True, protect=("bench.sh",), check=("sh model.sh",))
    lab.refuses(score("10; echo 'echo 1' > bench.sh"), "changed what is protected: bench.sh")


@pytest.mark.parametrize("luck", ["echo 50", "exit 1"])
def test_an_empty_claim_does_not_move_the_number_to_beat(lab, luck):
    lab.write({".git/luck": ""})
    lab.begin(metric="sh bench.sh; . .git/luck", minimize=True, target=1)
    lab.attempt({".git/luck": luck}, claim=True)
    lab.refuses({".git/luck": "", **score(20)}, "no better than 10")
