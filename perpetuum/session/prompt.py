"""What the owner types: one of our commands, `continue`, or anything else."""

from contextlib import suppress

from perpetuum.core import events as on
from perpetuum.core.errors import Refused
from perpetuum.core.prompts import render
from perpetuum.session.driver import Session
from perpetuum.session.hook import Hook, Output
from perpetuum.session.typed import command_in, run_command
from perpetuum.session.waker import start_waker
from perpetuum.store.loop import Loop

EVENT = "UserPromptSubmit"


def on_prompt(hook: Hook) -> Output | None:
    text = hook.text("prompt")
    if hook.payload.get("agent_id") or not hook.session:
        return None
    loop = hook.own_loop()
    if loop and loop.state.active:
        _catch_up(Session(hook, loop), by_owner=not text.startswith("<task-notification>"))
    if command := command_in(text):
        return _after_command(hook, "" if command[0] == "wake" else run_command(hook, *command), command[0])
    if loop is None:
        return None
    if text.startswith("<task-notification>"):  # Outside a turn, what the agent did would pass for the owner's work.
        return _after_command(hook, "", "wake") if loop.state.active and not loop.state.in_turn else None
    if text.strip(" \n.!").lower() == "continue":
        if loop.state.phase == "paused":
            return _after_command(hook, run_command(hook, "resume", ""), "resume")
        if not loop.state.in_turn:
            return _after_command(hook, "", "wake")
    if loop.state.pause_cause == "interrupt":  # The brief that was interrupted is still the last thing it read.
        return hook.with_context(EVENT, render(loop.contract.prompts, "paused"))
    return _brief_if_idle(hook, loop) if loop.state.active and not loop.state.in_turn else None


def _catch_up(session: Session, *, by_owner: bool) -> None:
    """With what happened to the turn while no hook ran."""
    loop, state = session.loop, session.loop.state
    if state.wait and state.wait.kind == "background":
        if not by_owner:
            loop.record(on.Woke())
    elif by_owner:
        with suppress(Refused):
            session.notice_stopped_turn()


def _after_command(hook: Hook, answer: str, name: str) -> Output:
    """The model is called only where the loop has a turn to start, or one under way that must not be cut off."""
    if answer:
        hook.lines.append(answer)
    loop = hook.own_loop()
    if loop and loop.state.active:
        if not loop.state.in_turn:
            if output := _brief_if_idle(hook, loop):
                return output
        elif loop.state.phase == "running":
            return hook.with_context(EVENT, render(loop.contract.prompts, "aside"))
        if not loop.state.in_turn and loop.state.active and not hook.host.attended() and name in ("loop", "resume"):
            session = Session(hook, loop, sits_through_waits=True)
            with session.writing():
                if brief := session.next_brief():
                    return hook.with_context(EVENT, brief)
    elif loop and loop.state.custody == "held":
        session = Session(hook, loop)
        with suppress(Refused), session.writing(patience=5):  # Stopping this prompt ends the turn, with no Stop.
            session.drop_turn()
            session.engine.let_go()
    reason, hook.lines = hook.shown() or "perpetuum has no turn to start now.", []
    return {"continue": False, "stopReason": reason}


def _brief_if_idle(hook: Hook, loop: Loop) -> Output | None:
    session = Session(hook, loop)
    try:
        with session.writing(patience=0):
            if loop.state.wait and loop.state.wait.kind == "outage" and not command_in(hook.text("prompt")):
                loop.record(on.Woke())  # The model is about to be called anyway, so this is the retry.
            brief = session.next_brief()
    except Refused:
        if not loop.state.active or loop.state.turn:
            return None  # The Stop hook is at work, and gives the next brief itself.
        raise
    start_waker(hook, loop)
    return hook.with_context(EVENT, brief) if brief else None
