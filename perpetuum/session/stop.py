"""The ways in which a turn ends: the agent stops, the API fails, or the owner interrupts."""

from perpetuum.core import events as on
from perpetuum.core.decide import limit_reached, out_of_time
from perpetuum.core.phases import Wait
from perpetuum.core.state import State
from perpetuum.core.text import count_of
from perpetuum.engine.flags import read_flags
from perpetuum.execution.process import end_tagged
from perpetuum.hosts.outages import classify
from perpetuum.liveness import expired
from perpetuum.session.driver import INTERRUPTED, LOOK_SECONDS, Session
from perpetuum.session.hook import Hook, Output


def on_stop(hook: Hook) -> Output | None:
    loop = hook.own_loop()
    if loop is None or not _concerns_the_loop(loop.state):
        return None
    # An interactive session is left free during a wait, and the waker starts its next turn.
    session = Session(hook, loop, sits_through_waits=not hook.host.attended())
    with session.writing():
        if expired(loop, loop.state):
            session.drop_turn(on.Lost(), on.Paused(cause="fault", why="Its session was silent past --session-expiry."))
        elif _waits_for_background_work(session):
            return None
        else:
            session.end_turn(hook.text("last_assistant_message"))
        brief = session.next_brief()
    return hook.host.go_on(brief) if brief else None


def on_stop_failure(hook: Hook) -> None:
    from perpetuum.session.waker import on_wake

    loop = hook.own_loop()
    if loop is None or not _concerns_the_loop(loop.state):
        return
    message = hook.text("last_assistant_message") or hook.text("error_details") or hook.text("error")
    session = Session(hook, loop)
    with session.writing():
        if loop.state.worker.in_turn:
            session.end_turn(outage=hook.tail().outage or classify(message, hook.clock.now(), hook.text("error")))
            session.engine.let_go()
    on_wake(hook)


def on_interrupt(hook: Hook) -> None:
    """Codex allows this three seconds, so letting go of the checkout is left to the waker."""
    if (loop := hook.own_loop()) and (loop.state.active or loop.state.turn_since):
        session = Session(hook, loop)
        killed_at_the_gate = [] if loop.state.worker.in_turn else [on.Lost()]
        session.drop_turn(*killed_at_the_gate, *([INTERRUPTED] if loop.state.active else []))
        session.engine.publish()
        end_tagged(loop.tag)


def _concerns_the_loop(state: State) -> bool:
    """While the loop is paused, the owner may use the session for something else."""
    return state.phase != "paused" or state.worker.ownership.with_agent


def _waits_for_background_work(session: Session) -> bool:
    """The turn stays open and the checkout held: the host starts the agent again when the work is done."""
    loop, state, now = session.loop, session.loop.state, session.hook.clock.now()
    tasks = [each for each in session.hook.payload.get("background_tasks") or () if isinstance(each, dict)]
    running = {str(task.get("id")) for task in tasks if task.get("status", "running") in ("running", "pending")}
    awaited = sorted(running - set(state.worker.lasting_tasks))
    if state.wait and state.wait.kind == "background":
        loop.record(on.Woke())
    if not (awaited and state.active and state.worker.in_turn):
        return False
    if limit_reached(loop.settings, state, now):
        return False
    spend, cursor = session.spent()
    patience = loop.settings.idle_timeout
    wait = Wait(
        kind="background",
        why=count_of(len(awaited), "background task"),
        until=now + patience if patience else None,
        tasks=tuple(awaited),
    )
    loop.record(on.Spent(spend=spend, cursor=cursor), on.Waited(wait=wait))
    session.engine.publish()
    return session.hook.host.attended() or _sits_until_news(session, wait)


def _sits_until_news(session: Session, wait: Wait) -> bool:
    """With no waker, a server that never ends would hold the loop for good. False once waiting is given up."""
    loop, hook = session.loop, session.hook
    can_see_news = hook.host.process() and hook.transcript_path and hook.transcript_path.exists()
    while can_see_news and not hook.tail().task_finished:
        read_flags(loop)
        state, now = loop.state, hook.clock.now()
        overdue = (wait.until and now >= wait.until) or out_of_time(loop.settings, state, now)
        if overdue or session.wants_to_stop() or state.stop_after_current or not state.active:
            loop.record(on.Woke(lasting_tasks=wait.tasks if overdue else ()))
            return False
        hook.clock.sleep(LOOK_SECONDS, lambda: False)
    return True
