"""What the owner types: one of our commands, `continue`, or anything else."""

from contextlib import ExitStack, suppress

from perpetuum.core import events as on
from perpetuum.core.errors import Refused
from perpetuum.core.prompts import render
from perpetuum.liveness import expired
from perpetuum.session.driver import Session
from perpetuum.session.hook import Hook, Output
from perpetuum.session.typed import command_in, run_command
from perpetuum.session.waker import start_waker
from perpetuum.store.loop import Loop

EVENT = "UserPromptSubmit"
WAKE = "wake"
"""What a waker types, where typing is the way to start a turn."""


def on_prompt(hook: Hook) -> Output | None:
    text = hook.text("prompt")
    if hook.payload.get("agent_id") or not hook.session:
        return None
    loop = hook.own_loop()
    if text.startswith("<task-notification>"):
        return _on_background_news(hook, loop) if loop else None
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
        if state.active and not state.in_turn:
            return _on_command(hook, WAKE)
    if state.pause_cause == "interrupt":  # The brief that was interrupted is still the last thing that it read.
        return hook.with_context(EVENT, render(loop.contract.prompts, "paused"))
    return _start_turn(hook, loop, retry_now=True) if state.active and not state.in_turn else None


def _on_background_news(hook: Hook, loop: Loop) -> Output | None:
    state = loop.state
    if state.wait and state.wait.kind == "background":
        loop.record(on.Woke())
    # Between turns, what the agent did about the news would pass for the owner's work.
    return _on_command(hook, WAKE) if state.active and state.custody == "released" else None


def _catch_up(session: Session) -> None:
    """With what happened to the turn while no hook ran."""
    session.notice_killed_hook()
    loop, state = session.loop, session.loop.state
    with suppress(Refused):
        if state.phase == "running":
            session.notice_stopped_turn()
        elif state.phase == "paused" and state.custody != "released" and not state.in_turn:
            with session.writing(patience=0):
                loop.record(on.Lost())
                session.engine.let_go()


def _on_command(hook: Hook, name: str, line: str = "") -> Output:
    """The model is called only where the loop has a turn to start, or one under way that must not be cut off."""
    if name != WAKE and (answer := run_command(hook, name, line)):
        hook.lines.append(answer)
    if loop := hook.own_loop():
        state = loop.state
        if state.phase == "running" and state.in_turn:
            return hook.with_context(EVENT, render(loop.contract.prompts, "aside"))
        if state.active and not state.in_turn:
            if output := _start_turn(hook, loop, may_sit=name in ("loop", "resume")):
                return output
        elif not state.active and state.custody == "held":
            session = Session(hook, loop)
            with suppress(Refused), session.writing(patience=5):  # Stopping this prompt ends the turn, with no Stop.
                session.drop_turn()
                session.engine.let_go()
    reason, hook.lines = hook.shown() or "perpetuum has no turn to start now.", []
    return {"continue": False, "stopReason": reason}


def _start_turn(hook: Hook, loop: Loop, *, retry_now: bool = False, may_sit: bool = False) -> Output | None:
    """`retry_now` is for a prompt that calls the model anyway, outage or not."""
    session = Session(hook, loop, sits_through_waits=may_sit and not hook.host.attended())
    with ExitStack() as stack:
        try:
            stack.enter_context(session.writing(patience=2))
        except Refused:
            return None  # Another hook is at work, and gives the next brief itself.
        if retry_now and loop.state.wait and loop.state.wait.kind == "outage":
            loop.record(on.Woke())
        brief = session.next_brief()
    start_waker(hook, loop)
    return hook.with_context(EVENT, brief) if brief else None
