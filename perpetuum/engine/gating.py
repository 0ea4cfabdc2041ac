"""Hands the gate what it needs of a loop."""

from collections.abc import Callable

from perpetuum.core.errors import Obstacle, Refused
from perpetuum.core.events import Measured
from perpetuum.core.work import Assignment, Measurements
from perpetuum.engine.custody import Custody
from perpetuum.engine.judge import AgentJudge
from perpetuum.execution.local import LocalExecutor
from perpetuum.gate.base import Terms, Tools
from perpetuum.gate.evaluate import measure_baseline
from perpetuum.ratchet.attempt import Attempt
from perpetuum.store.loop import OWNER_FOLDER, Loop
from perpetuum.workspace.base import Workspace
from perpetuum.workspace.in_place import InPlace


def proof_file(loop: Loop) -> str:
    return f"{OWNER_FOLDER}/{loop.name}/proof.md"


def terms_for(loop: Loop, assignment: Assignment, *, claim: bool) -> Terms:
    worker, driver = loop.state.worker, loop.state.driver
    judging = loop.settings.judging(driver.kind if driver else "session")
    referred = worker.last is not None and worker.last.referred
    return Terms(loop.settings, worker.measured, assignment, claim, judging, referred, proof_file(loop))


def tools_for(loop: Loop, workspace: Workspace, label: str, stop: Callable[[], bool]) -> Tools:
    evidence = loop.evidence(label)
    return Tools(workspace, LocalExecutor(loop.tag), AgentJudge(loop, evidence, stop), loop.folder, evidence, stop)


def measure(custody: Custody, attempt: Attempt, stop: Callable[[], bool] = lambda: False) -> Measured:
    """`attempt` has no changes."""
    loop, workspace = custody.loop, InPlace(custody.checkout, attempt._replace(label="baseline"), custody.ignored)
    terms, tools = Terms(loop.settings, Measurements(), Assignment()), tools_for(loop, workspace, "baseline", stop)
    return Measured(standing=measure_baseline(workspace.trees, terms, tools))


def measure_again_if_stale(custody: Custody, stop: Callable[[], bool]) -> None:
    """After the owner's changes, but never over an attempt, whose faults it would excuse."""
    if custody.loop.state.worker.measured_is_stale and not (attempt := custody.collect(custody.spare_label)).changes:
        try:
            custody.loop.record(measure(custody, attempt, stop))
        except Refused as refusal:
            raise Obstacle(str(refusal)) from refusal
