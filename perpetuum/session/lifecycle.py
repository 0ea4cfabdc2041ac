"""A session starts, is compacted, or closes."""

from contextlib import suppress

from perpetuum.core import events as on
from perpetuum.core.decide import limit_reached
from perpetuum.core.errors import Refused
from perpetuum.core.prompts import render
from perpetuum.core.text import count_of
from perpetuum.engine import control, start
from perpetuum.liveness import expired, process_lives, stopped_turn, why_dead
from perpetuum.session.driver import CLOSED, Session
from perpetuum.session.hook import Hook, Output
from perpetuum.session.waker import LEFT, start_waker
from perpetuum.store.loop import Loop, sole_writer
from perpetuum.views.publish import publish, write_checkpoint

EVENT = "SessionStart"


def on_pre_compact(hook: Hook) -> str | None:
    loop = hook.own_loop()
    if loop is None or loop.state.phase == "ended":
        return None
    write_checkpoint(loop)
    state = loop.state
    # The owner could type /compact only because the turn had stopped, whether or not a hook saw that.
    if hook.text("trigger") == "manual" and (state.active or state.pause_cause == "interrupt"):
        cut_off = state.worker.in_turn and state.phase != "waiting"
        Session(hook, loop).drop_turn(*([on.Lost()] if cut_off else []), on.Compacted(), on.Resumed())
        start_waker(hook, loop)
    return render(loop.contract.prompts, "compact") if hook.host.queues_commands else None


def on_session_start(hook: Hook) -> Output | None:
    loop, source = hook.checkout_loop(), hook.text("source")
    if loop is None or loop.state.phase == "ended" or not hook.session:
        return None
    ours = hook.own_loop() is not None
    if source == "compact":
        return _after_compaction(hook, loop) if ours else None
    if not ours and hook.host.process_per_session and hook.in_process_of(loop):
        _close_unseen(loop)
    invited = (ours and hook.host.attended() and not expired(loop, loop.state)) or loop.settings.auto_resume
    if invited and _left_behind(hook, loop) and _take_over(hook, loop):
        hook.lines.append(f"perpetuum: loop {loop.name} goes on after {count_of(loop.state.iterations, 'iteration')}.")
        start_waker(hook, loop)
        return hook.with_context(EVENT, write_checkpoint(loop))
    at_work = loop.state.active and not why_dead(loop, loop.state)
    cure = f"See: {hook.host.prefix}status" if at_work else f"To continue it here: {hook.host.prefix}loop"
    where = "is at work elsewhere" if at_work else "is unfinished"
    hook.lines.append(f"perpetuum: loop {loop.name} {where} ({count_of(loop.state.iterations, 'iteration')}). {cure}")
    return None


def on_session_end(hook: Hook) -> None:
    loop = hook.own_loop()
    if loop is None or not hook.in_process_of(loop):
        return
    session = Session(hook, loop)
    session.notice_killed_hook()
    state = loop.state
    if state.active or state.worker.ownership.with_agent:
        stopped = stopped_turn(loop, state)
        # After an interruption that no hook saw, the owner may have been at the files for hours.
        unseen = [on.Lost()] if stopped and (stopped.interrupted or hook.host.attended()) else []
        why = f"Its session was closed while waiting for {state.wait.why}." if state.wait else CLOSED.why
        closed = on.Paused(cause="closed", why=f"{stopped.why} {why}" if stopped else why)
        session.drop_turn(*unseen, *([closed] if state.active else []))
        with suppress(Refused), session.writing(patience=1):
            session.engine.let_go()


def _close_unseen(loop: Loop) -> None:
    """After /clear. Claude Code gives SessionEnd so little time that it may not have got so far."""
    with loop.locked() as state:
        if state.active:
            loop.record(on.Lost(), CLOSED)


def _after_compaction(hook: Hook, loop: Loop) -> Output:
    state, checkpoint = loop.state, write_checkpoint(loop)
    if not state.worker.turn or state.worker.turn.ended:
        loop.record(on.Compacted())
        return hook.with_context(EVENT, checkpoint)
    brief = Session(hook, loop).engine.brief(state.worker.turn.assignment, first=True)
    return hook.with_context(EVENT, render(loop.contract.prompts, "restored", brief=brief, checkpoint=checkpoint))


def _left_behind(hook: Hook, loop: Loop) -> bool:
    """Its session is gone, and the owner never asked it to stop."""
    control.note_death(loop)
    state, driver = loop.state, loop.state.driver
    if driver is None or driver.kind != "session" or limit_reached(loop.settings, state, loop.clock.now()):
        return False
    gone = not process_lives(driver) or expired(loop, state)
    # Ctrl-C interrupts before it closes. After that, Codex starts no session until the owner types, perhaps an aside.
    left = (*LEFT, "interrupt") if hook.host.process_per_session else LEFT
    return state.pause_cause == "closed" or (state.pause_cause in left and gone)


def _take_over(hook: Hook, loop: Loop) -> bool:
    with suppress(Refused), sole_writer(loop.place):
        start.require_available(loop, hook.driver)
        start.bind(loop, hook.driver)
        loop.record(on.Compacted())
        publish(loop)
        return True
    return False
