"""The gate by itself, with no loop."""

import copy

import pytest
from pydantic import TypeAdapter

from perpetuum.core.contract import Settings
from perpetuum.core.origin import Origin
from perpetuum.core.work import Assignment, Measurements
from perpetuum.execution.local import LocalExecutor
from perpetuum.gate.base import Opinion, Terms, Tools, Verdict
from perpetuum.gate.evaluate import evaluate, measure_baseline
from perpetuum.workspace.copier import Copier
from perpetuum.workspace.ignored import IgnoredWatch
from perpetuum.workspace.in_place import InPlace
from perpetuum.workspace.witness import CopyWitness


class FixedJudge:
    def __init__(self, verdict):
        self.verdict = verdict

    def ask(self, prompt, facts, tidy):
        return Opinion(self.verdict, "Because")


@pytest.mark.parametrize(
    ("edit", "opinion", "refused_by", "verified", "asks"),
    [
        ("echo good > a", "accept", None, True, False),
        ("echo bad > a", "accept", "checks", False, False),
        ("echo x > b", "accept", "guards", False, False),
        ("echo good > a", "escalate", "judge", False, True),
    ],
)
def test_a_verdict_travels_as_json_and_the_arguments_stay(repo, tmp_path, edit, opinion, refused_by, verified, asks):
    settings = Settings(check=("! grep -q bad a",), protect=("b",))

    def arguments(script, terms):
        copier = Copier(repo.checkout, LocalExecutor())
        witness = CopyWitness(copier, settings, tmp_path, lambda: False)
        workspace = InPlace(repo.checkout, repo.turn(script), IgnoredWatch(settings, repo.checkout, tmp_path), witness)
        return (
            workspace.trees,
            terms,
            Tools(workspace, LocalExecutor(), copier, FixedJudge(opinion), tmp_path, tmp_path / "1"),
        )

    repo.start()
    before = measure_baseline(*arguments(":", Terms(settings, Measurements(), Assignment()))).measured
    origin = Origin(code=repo.position.tree, tests=repo.position.tree, measured=before)
    trees, terms, tools = arguments(
        edit, Terms(settings, before, Assignment(), claim=True, judging="always", origin=origin)
    )
    given = copy.deepcopy((trees, terms))
    verdict = evaluate(trees, terms, tools)
    assert (verdict.refusal and verdict.refusal.step, verdict.verified) == (refused_by, verified)
    assert bool(verdict.referral) == asks
    assert (trees, terms) == given and repo.subjects() == ["First"]
    for kind, value in ((Verdict, verdict), (Terms, terms)):
        assert TypeAdapter(kind).validate_json(TypeAdapter(kind).dump_json(value)) == value
