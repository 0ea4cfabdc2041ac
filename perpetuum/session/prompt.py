"""What the owner types: one of our commands, `continue`, or anything else."""

from contextlib import ExitStack, suppress

from perpetuum.core import events as on
from perpetuum.core.errors import Refused
from perpetuum.core.prompts import render
from perpetuum.engine.control import note_death
from perpetuum.liveness import expired
from perpetuum.session.driver import Session
from perpetuum.session.hook import Hook, Output
from perpetuum.session.reply import note_reply
from perpetuum.session.typed import command_in, run_command
from perpetuum.session.waker import start_waker
from perpetuum.store.catalog import find_loop
from perpetuum.store.loop import Loop
from perpetuum.store.place import Place

EVENT = "UserPromptSubmit"
WAKE = "wake"
"""What a waker types, where typing is the way to start a turn."""
LIMIT_RESET = "Your claude.ai usage limit has reset."
"""How the prompt begins with which Claude Code goes on by itself."""


def on_prompt(hook: Hook) -> Output | None:
    text = hook.text("prompt")
    if hook.payload.get("agent_id") or not hook.session:
        return None
    loop = hook.own_loop()
    if text.startswith("<task-notification>"):
        return _on_background_news(hook, loop) if loop else None
    if text.startswith(LIMIT_RESET) and (stopped := _stopped_since_the_limit(hook)):
        return {"continue": False, "stopReason": f"perpetuum: loop {stopped.name} has {stopped.state.phase}."}
    note_reply(hook)
    if loop:
        _catch_up(Session(hook, loop))
    if command := command_in(text):
        return _on_command(hook, *command)
    if loop is None:
        return None
    state = loop.state
    if text.strip(" \n.!").lower() == "continue" and state.phase != "ended":
        if state.phase == "paused" and not expired(loop, state):
            return _on_command(hook, "resume")
        if state.active and not state.worker.in_turn:
            _cut_outage_short(loop)
            return _on_command(hook, WAKE)
    if state.pause_cause == "interrupt":  # The brief that was interrupted is still the last thing that it read.
        loop.record(on.Paused(cause="owner", why=state.why))  # From here on, neither /compact nor --resume goes on.
        return hook.with_context(EVENT, render(loop.contract.prompts, "paused"))
    if state.active and not state.worker.in_turn:
        _cut_outage_short(loop)  # This prompt calls the model anyway.
        return _start_turn(hook, loop)
    return None


def _cut_outage_short(loop: Loop) -> None:
    with loop.locked() as state:
        if state.wait and state.wait.kind == "outage":
            loop.record(on.Woke())


def _stopped_since_the_limit(hook: Hook) -> Loop | None:
    """The session's loop, if the host is about to continue its task with no gate and no guard."""
    with suppress(Refused):
        loop = find_loop(Place.around(hook.folder), hook.clock)
        state, tail = loop.state, hook.tail()
        owners_own = tail.outage and state.active_at and tail.stopped_at and tail.stopped_at > state.active_at
        if state.belongs_to(hook.session) and not state.active and not owners_own:
            return loop
    return None


def _on_background_news(hook: Hook, loop: Loop) -> Output | None:
    state = loop.state
    if state.wait and state.wait.kind == "background":
        loop.record(on.Woke())
    # Between turns, what the agent did about the news would pass for the owner's work.
    return _on_command(hook, WAKE) if state.active and state.worker.ownership.with_owner else None


def _catch_up(session: Session) -> None:
    """With what happened to the turn while no hook ran."""
    loop = session.loop
    if not session.hook.in_process_of(loop):  # The session was resumed after its host died.
        note_death(loop)
    session.notice_killed_hook()
    with suppress(Refused):
        session.notice_stopped_turn()
        state = loop.state
        if not state.active and not state.worker.ownership.with_owner and not state.worker.in_turn:
            with session.writing(patience=0):
                loop.record(on.Lost())
                session.engine.let_go()


def _on_command(hook: Hook, name: str, line: str = "") -> Output:
    """The model is called only where the loop has a turn to start, or one under way that must not be cut off."""
    if name != WAKE and (answer := run_command(hook, name, line)):
        hook.lines.append(answer)
    if loop := hook.own_loop():
        state = loop.state
        if state.phase == "running" and state.worker.in_turn:
            return hook.with_context(EVENT, _carry_on(hook, loop))
        if state.active and not state.worker.in_turn:
            if output := _start_turn(hook, loop, may_sit=name in ("loop", "resume")):
                return output
        elif (
            not state.active
            and state.worker.ownership.with_agent
            and not (state.worker.in_turn and _may_outlive_a_stop(hook))
        ):
            session = Session(hook, loop)
            with suppress(Refused), session.writing(patience=5):  # Stopping this prompt ends the turn, with no Stop.
                session.drop_turn()
                session.engine.let_go()
    reason, hook.lines = hook.shown() or "perpetuum has no turn to start now.", []
    return {"continue": False, "stopReason": reason}


def _carry_on(hook: Hook, loop: Loop) -> str:
    """A host that queues commands was idle, so its agent has yet to see this turn's brief."""
    turn = loop.state.worker.turn
    if turn and hook.host.queues_commands:
        return Session(hook, loop).engine.brief(turn.assignment, first=False)
    return render(loop.contract.prompts, "aside")


def _may_outlive_a_stop(hook: Hook) -> bool:
    """Another message that joined the turn keeps it going. Its Stop hook lets go then, or else the waker does."""
    return not hook.host.queues_commands and hook.host.attended()


def _start_turn(hook: Hook, loop: Loop, *, may_sit: bool = False) -> Output | None:
    session = Session(hook, loop, sits_through_waits=may_sit and not hook.host.attended())
    with ExitStack() as stack:
        try:
            stack.enter_context(session.writing(patience=2))
        except Refused:
            return None  # Another hook is at work, and gives the next brief itself.
        brief = session.next_brief()
    start_waker(hook, loop)
    return hook.with_context(EVENT, brief) if brief else None
