"""Makes a bench ready for an order, and finds out before any turn is paid for whether this machine can do it."""

import hashlib

from perpetuum.core import events as on
from perpetuum.core import roster
from perpetuum.core.file_kinds import names_dependencies
from perpetuum.core.text import one_line
from perpetuum.core.work import Measurements
from perpetuum.engine.baseline import Baseline, no_worse
from perpetuum.engine.failures import Failures
from perpetuum.engine.gate_kit import GateKit
from perpetuum.engine.machine import Machine
from perpetuum.engine.setting_up import set_up
from perpetuum.execution.sandbox.probe import sandbox_problem
from perpetuum.fleet_worker.bench import Bench
from perpetuum.fleet_worker.messages import Unfit
from perpetuum.gate.commands import quoted
from perpetuum.hosts.base import Agent
from perpetuum.hosts.table import agent_of
from perpetuum.ratchet import handover, laying
from perpetuum.store.loop import Loop
from perpetuum.system.files import listing


def prepare(bench: Bench, kit: GateKit, tree: str, label: str) -> None:
    """`tree` is the attempt so far."""
    custody, slot = kit.custody, kit.custody.loop
    checkout, sent, measured = custody.checkout, custody.position, slot.state.worker.measured
    is_new = not bench.is_proved_for(needs := _needs(kit))
    _require_agents(slot, try_sandbox=is_new)
    bench.note_proved("")
    bench.put_at(checkout, sent, keep_ignored=not is_new)
    if is_new and slot.settings.setup:
        if fault := set_up(slot, "baseline", kit.show, kit.stop):
            raise Unfit(fault)
        bench.put_at(checkout, sent, keep_ignored=True)
    if (position := handover.baseline(checkout)).tree != sent.tree:
        raise Unfit(
            f"Its git writes or ignores {listing(checkout.objects.diff(sent.tree, position.tree))} differently."
        )
    slot.record(on.Held(position=position))
    if is_new and not Failures.load(slot.private).excused:
        _require_as_good(Baseline(kit).measure_here(), measured)
    guarded = custody.ignored.baseline()
    slot.record(on.Measured(standing=measured.model_copy(update={"guarded": guarded})))
    changed = checkout.objects.diff(position.tree, tree)
    attempt = laying.lay(checkout, custody.position, tree, label) if changed else None
    if attempt and slot.settings.setup and any(map(names_dependencies, changed)):
        Machine(kit, kit.workspace(attempt)).set_up()  # If it fails, the attempt is at fault, and its checks will too.
    else:
        bench.note_proved(needs)


def _needs(kit: GateKit) -> str:
    """Differs whenever what is installed on a bench might have to."""
    settings, entries = kit.custody.loop.settings, kit.custody.checkout.objects.entries(kit.custody.position.tree)
    manifests = sorted((path, entry.blob) for path, entry in entries.items() if names_dependencies(path))
    how = (settings.setup, settings.dir, settings.check, settings.metric, settings.sandbox, settings.allow_domain)
    return hashlib.sha256(ascii((how, manifests)).encode()).hexdigest()


def _agents(slot: Loop) -> list[Agent]:
    settings, host = slot.settings, slot.state.driver.host if slot.state.driver else ""
    players = roster.for_turn(settings, host)[:1]
    players += roster.for_verdict(settings, host)[:1] * (settings.judging("runner") != "never")
    return [agent_of(settings, name) for name in dict.fromkeys(each.host for each in players)]


def _require_agents(slot: Loop, *, try_sandbox: bool) -> None:
    settings, agents = slot.settings, _agents(slot)
    for agent in agents:
        agent.require()
    if not settings.sandbox:
        return
    agents[0].require_confinable(settings.allow, settings.host_arg)
    if try_sandbox and (why := sandbox_problem() or next(filter(None, (a.sandbox_problem() for a in agents)), None)):
        raise Unfit(f"The sandbox cannot start. {why}")


def _require_as_good(here: Measurements, there: Measurements) -> None:
    """Or the agent would be blamed, and paid, for what this machine lacks."""
    for check in here.checks:
        if not no_worse(Measurements(checks=(check,)), there):
            known = next((each for each in there.checks if each.command == check.command), check)
            counts = f"{check.passed or 0} of {check.total or 0} tests pass, not {known.passed} of {known.total}"
            how = one_line(check.excerpt, 300) or (counts if known.total else "it fails")
            raise Unfit(
                f"Before any change, {quoted(check.command)} does worse there than on the loop's machine: {how}"
            )
