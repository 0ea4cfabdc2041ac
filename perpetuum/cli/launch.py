"""From a parsed `loop`, `run` or `tick` to a loop that has a driver."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

from perpetuum.cli.banner import banner, baseline_notes, warnings_in
from perpetuum.cli.context import Context
from perpetuum.cli.draft import (
    COMMAND_LINE,
    as_meant,
    draft,
    located,
    require_fleet,
    require_programs,
    require_workable,
    worker_host,
)
from perpetuum.cli.options import RUNNER_ONLY
from perpetuum.cli.package import stated_in_files
from perpetuum.cli.sandboxing import require_plain_names
from perpetuum.core.contract import Contract, Settings
from perpetuum.core.decide import limit_reached
from perpetuum.core.errors import PerpetuumError, Refused
from perpetuum.core.events import Ended, Planned
from perpetuum.core.options import option
from perpetuum.core.phases import Driver
from perpetuum.core.state import State
from perpetuum.core.transitions import apply_all
from perpetuum.engine import briefs, control, start
from perpetuum.engine.tickets import take_in
from perpetuum.execution import posix, tokens
from perpetuum.hosts.table import HOSTS
from perpetuum.liveness import checkout_gone, how_to_go_on, process_lives
from perpetuum.modes.table import MODES, mode_named
from perpetuum.ratchet.conventions import convention_in
from perpetuum.runner import launch
from perpetuum.runner.runner import as_driver
from perpetuum.steering import lessons
from perpetuum.steering.sync import sync
from perpetuum.store import bodies, catalog
from perpetuum.store.loop import Loop
from perpetuum.triggers.table import validate

if TYPE_CHECKING:
    from perpetuum.core.tickets import Ticket
    from perpetuum.onboarding.plan_import import ImportedPlan

OF_THE_JUDGE = ("judge_model", "judge_effort")


@dataclass
class Launch:
    context: Context
    contract: Contract
    earlier: Loop | None
    """The loop that is continued."""
    driver: Driver
    tickets: "list[Ticket] | None" = None
    """As read for a new loop."""
    checklist: "ImportedPlan | None" = None

    @classmethod
    def of(
        cls, context: Context, kind: Literal["session", "runner", "tick"], task: str, given: Mapping[str, object]
    ) -> "Launch":
        has_task = task or given.keys() & {"task_file", "recipe"}
        earlier = _imported_as(context, given.get("name")) if has_task else _to_continue(context, given)
        if earlier and earlier.state.worker.position is None:  # It has never run, so the file still has its say.
            contract = _redrafted(context, earlier, task if has_task else earlier.contract.task, given, kind)
        elif earlier:
            contract = _continued(context, earlier, given)
        else:
            contract = draft(context, task, given, in_session=kind == "session")
        settings, before = contract.settings, earlier.state.driver if earlier else None
        tokens.withhold_for(settings)
        needs_runner = settings.triggered or settings.worktree or settings.sandbox or MODES[settings.mode].needs_runner
        if kind == "session" and not needs_runner:
            if stray := [option(key) for key in RUNNER_ONLY if given.get(key)]:
                raise Refused(f"{stray[0]} is for fresh workers. Use {context.command('run')}, or leave it out.")
            return cls(context, contract, earlier, context.session or Driver(kind="session", host=next(iter(HOSTS))))
        likeliest = before or context.session
        host = worker_host(settings, likeliest.host if likeliest else None)
        one_cycle = kind == "tick" or settings.only_ticked  # A runner that stayed would repeat the task without end.
        return cls(context, contract, earlier, as_driver("tick" if one_cycle else "runner", host))

    @property
    def _new(self) -> bool:
        """Also for an imported loop, which gets its place and its baseline when it first runs."""
        return self.earlier is None or self.earlier.state.worker.position is None

    def go(self, *, dry_run: bool, detach: bool, handed_over: bool = False, quiet: bool = False) -> int:
        """Returns the exit status. A session's first brief is its hook's to give."""
        if dry_run:
            self._rehearse()
            self._check_settings()
            return 0
        self._check()
        self._read_tickets()
        self.checklist = self._checklist()
        if not quiet:
            self._show_banner()
        is_new, loop = self._new, self._bind(detach)
        if is_new and not quiet and (notes := baseline_notes(loop)):
            click.echo(notes)
        if loop.settings.worktree and self.driver.kind != "tick":
            branch = loop.settings.branch or f"perpetuum/{loop.name}"
            until = "" if loop.settings.pr else " until `merge`"
            click.echo(f"It works in {loop.place.root}, on the branch {branch}. Nothing is merged{until}.")
        if detach and self.context.on_board:
            click.echo("Started. It runs detached.")
        elif detach:
            why = "This needs its own processes, so a detached runner has it" if handed_over else "It runs detached"
            status, cancel = (self.context.command(f"{word} --name {loop.name}") for word in ("status", "cancel"))
            click.echo(f"{why}. Watch: {status}  End: {cancel}")
        if detach or self.driver.kind == "session":
            self.context.tell_news(loop)
            return 0
        return launch.drive(loop, self.driver)

    def _show(self, progress: str) -> None:
        if self.driver.kind != "tick" and not (
            self.context.in_host or self.context.on_board
        ):  # Those show only the end.
            click.echo(progress, err=True)

    def _show_banner(self) -> None:
        earlier = self.earlier.state if self.earlier else None
        text = banner(self.context, self.contract, self.driver.kind, self.driver.host, earlier, self.tickets)
        if text := warnings_in(text) if self.context.on_board else text:
            click.echo(text)

    def _rehearse(self) -> None:
        contract, mode = self.contract, mode_named(self.contract.settings.mode)
        state = (self.earlier.state if self.earlier else State()).model_copy(update={"driver": self.driver})
        texts, note = dict[str, str](), ""
        if contract.settings.tickets and self._new:
            from perpetuum.cli.tickets import rehearsal

            self.tickets, state, texts, note = rehearsal(self.context, contract, state)
        if checklist := self._checklist():
            state, texts = apply_all(state, [Planned(units=checklist.units)], contract.created_at), checklist.bodies
        state = apply_all(state, mode.prepare(contract, state), self.context.clock.now())
        choice = mode.choose(contract, state)
        self._show_banner()
        click.echo(f"\nThis is a dry run: {note or 'nothing was run or started.'} The first brief would be:\n")
        root = self.context.place.root
        top, convention = root if contract.settings.dir else Path(), convention_in(root)
        folder = self.context.place.loops_dir / contract.name

        def read_body(name: str) -> str:
            return texts[name] if name in texts else bodies.read(folder, name)

        learned = lessons.readable(self.context.place)
        compose = partial(
            briefs.compose, first=True, root=top, convention=convention, read_body=read_body, lessons=learned
        )
        if contract.settings.tickets and self._new and self.tickets is None:
            click.echo("That of the first ticket that nothing blocks.")
        else:
            click.echo(choice.why if isinstance(choice, Ended) else compose(contract, state, choice))

    def _read_tickets(self) -> None:
        if self.contract.settings.tickets:
            from perpetuum.cli.tickets import before_a_start

            self.tickets = before_a_start(self.context, self.contract, is_new=self._new)

    def _checklist(self) -> "ImportedPlan | None":
        """The items in the task of a new backlog that has no others."""
        settings, has_plan = self.contract.settings, self.earlier and self.earlier.state.plan.units
        if settings.mode != "backlog" or settings.tickets or has_plan or not self._new:
            return None
        from perpetuum.onboarding.plan_import import read_plan

        return read_plan(Path(settings.task_file or "The task"), self.contract.task)

    def _check(self) -> None:
        if self.earlier and not self._new:
            start.require_available(self.earlier, self.driver)
        elif not self.contract.settings.worktree:
            start.require_free(self.context.place, self.context.clock, self.contract.name)
        require_programs(self.contract.settings, self.driver.kind, self.driver.host)
        # Last, or a loop that is at work already would be taken for a stranger on its webhook's port.
        self._check_settings()
        if self.contract.settings.pr:
            self._check_forge()
        require_fleet(self.context.place.root, self.contract.settings)

    def _check_forge(self) -> None:
        from perpetuum.engine.pulls import consenting

        root, clock = self.context.place.root, self.context.clock
        if self._new:
            self.contract = consenting.with_destination(self.context.place, self.contract, clock)
        else:
            consenting.require_usable(root, self.contract, clock)

    def _check_settings(self) -> None:
        settings, earlier = self.contract.settings, self.earlier
        require_plain_names(settings, self.context.place.root)
        require_workable(settings, self.driver.kind, self.driver.host)
        # A paused runner keeps its port until it sees that the loop has a new one.
        standing_by = earlier and earlier.settings.webhook == settings.webhook and process_lives(earlier.state.driver)
        validate(settings, taking_over=bool(standing_by))

    def _bind(self, detach: bool) -> Loop:
        fresh = self._new
        with posix.on_stop_signals(_interrupt), self._holding() as loop:
            if self.tickets is not None:
                take_in(loop, self.tickets, self.context.place.relative_git_dir)
                sync(loop)
            if self.checklist:
                bodies.store(loop.folder, self.checklist.bodies)
                loop.record(Planned(units=self.checklist.units))
            if detach:
                launch.detach(loop, self.driver, fresh=fresh)
            elif not (loop.state.active and loop.state.driver == self.driver):
                start.bind(loop, self.driver, fresh=fresh)
        return loop

    @contextmanager
    def _holding(self) -> Iterator[Loop]:
        if (loop := self.earlier) and not self._new:
            with start.continuing(self.context.place, loop, self.contract, self.driver, self._show):
                yield loop
        else:
            with start.creating(
                self.context.place, self.context.clock, self.contract, self.earlier, self._show
            ) as loop:
                yield loop


def _to_continue(context: Context, given: Mapping[str, object]) -> Loop | None:
    """None where perpetuum.toml holds a task to start, or where there are tickets to start on."""
    place, name = context.place, given.get("name")
    loop = context.loop(str(name)) if name and catalog.exists(place, str(name)) else None
    if given.get("tickets") and not name:
        loops = catalog.loops_in(place, context.clock)
        source, watches = given["tickets"], bool(given.get("pr"))
        return next((each for each in loops if is_at_tickets(each, source, or_in_review=watches)), None)
    if not name:
        loop = catalog.latest_unfinished(place, context.clock)
    if loop and (loop.state.reason != "completed" or _has_items_in_review(loop)):
        return loop
    if not loop and {**stated_in_files(context, given), **given}.keys() & {"task_file", "recipe", "tickets"}:
        return None
    what = f"Loop {loop.name} has completed" if loop else "There is no unfinished loop to continue"
    raise Refused(f'{what}. To start one, give a task: {context.command("loop" if context.in_host else "run")} "TASK"')


def is_at_tickets(loop: Loop, source: object, *, or_in_review: bool = False) -> bool:
    """A second loop on the same tickets would do them all again."""
    with suppress(PerpetuumError):
        goes_on = loop.state.reason != "completed" or (or_in_review and _has_items_in_review(loop))
        return loop.settings.tickets == source and goes_on
    return False


def _has_items_in_review(loop: Loop) -> bool:
    """Though it has completed, a review may reopen them."""
    return loop.settings.hands_over_items and any(pull.state == "open" for pull in loop.state.pulls.values())


def _imported_as(context: Context, name: object) -> Loop | None:
    """An imported loop that has never run may still be given a task."""
    loop = context.loop(str(name)) if name and catalog.exists(context.place, str(name)) else None
    return loop if loop and loop.state.worker.position is None else None


def _redrafted(context: Context, loop: Loop, task: str, given: Mapping[str, object], kind: str) -> Contract:
    package = {"dir": str(context.place.root / loop.settings.dir)} if loop.settings.dir else {}
    given = {"mode": loop.settings.mode, "tickets": loop.settings.tickets, **package, **given, "name": None}
    contract = draft(context, task, given, in_session=kind == "session")
    return contract.model_copy(update={"name": loop.name})


def _continued(context: Context, loop: Loop, given: Mapping[str, object]) -> Contract:
    contract, state = loop.contract, loop.state
    if gone := checkout_gone(loop):
        raise Refused(gone)
    if given.get("host") and "agent_command" not in given:
        given = {**given, "agent_command": None}
    given = {**_left_with_the_old_host(contract.settings, state.driver, given.get("host")), **given}
    if contract.settings.only_ticked and any(given.get(key) for key in ("cron", "when", "webhook")):
        given = {"every": timedelta(0), **given}
    given = located(context, as_meant(context, given, contract.settings.dir))
    contract = control.amended(contract, given, COMMAND_LINE)
    control.note_death(loop)
    if state.phase == "ended" and (limit := limit_reached(contract.settings, loop.state, loop.clock.now())):
        cure = how_to_go_on(loop, state.model_copy(update={"reason": limit.reason}))
        raise Refused(f"Loop {loop.name} goes on only under a higher limit. {limit.why} Type: {cure}")
    return contract


def _left_with_the_old_host(settings: Settings, driver: Driver | None, host: object) -> dict[str, object]:
    """A model's name, an effort or an argument that one host was given means nothing to another."""
    if not host or driver is None or driver.kind == "session" or driver.host in (host, "command"):
        return {}
    keys = ("model", "planner_model", "effort", "host_arg", *(() if settings.judge_host else OF_THE_JUDGE))
    return {key: getattr(Settings(), key) for key in keys if getattr(settings, key)}


def _interrupt(signal_number: int) -> None:
    raise KeyboardInterrupt
