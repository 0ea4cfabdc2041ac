"""The one line that the owner sees for an event."""

from collections.abc import Container, Mapping

from perpetuum.core import events as on
from perpetuum.core.contract import Contract
from perpetuum.core.patterns import pattern
from perpetuum.core.slot_transitions import is_private
from perpetuum.core.text import one_line
from perpetuum.core.undoing import iterations_named
from perpetuum.core.work import Iteration
from perpetuum.steering.fates import GONE
from perpetuum.views import words
from perpetuum.views.censor import Censor
from perpetuum.views.words import Commands

RESTORE_ADVICE = pattern(r"(?<=: )perpetuum restore ([\w-]+)")


def line_for(
    entry: on.Entry,
    contract: Contract,
    commands: Commands | None = None,
    now: Mapping[int, str] = {},
    held: Container[str] | None = None,
) -> str | None:
    """None for bookkeeping. `now` has what has become of the iterations' commits since.

    `held` has the attempts that can still be restored, unless the event is news.
    """
    commands = commands or Commands(name=contract.name if contract.settings.worktree else None)
    event = entry.event
    if isinstance(event, on.Concluded):
        iteration = event.iteration
        count = words.out_of(iteration.number, contract.settings.max_iterations)
        item = f"{iteration.assignment.unit}  " if entry.slot and iteration.assignment.unit else ""
        commit = now.get(iteration.number, iteration.commit) if iteration.commit else None
        if commit == GONE:
            text: str | None = f"{count}  {item}gone from the branch  {iteration.summary}"
        else:
            shown = iteration if entry.slot else iteration.model_copy(update={"commit": commit})
            text = f"{count}  {item}{verdict(shown, commands, held)}"
    elif isinstance(event, on.Warned):
        text = f"note: {event.text if held is None else without_lost_attempts(event.text, held)}"
    elif isinstance(event, on.SetAside):
        text = f"set aside: the unfinished attempt  {_way_back(event.label, commands, held)}".rstrip()
    else:
        text = _about_the_owner(event, commands) or _about_the_branch(event, now) or _about_pulls(event)
        text = text or _about_agents(entry) or _about_the_loop(entry)
    return text and "perpetuum " + " ".join(Censor(contract.settings)(text).splitlines())


def without_lost_attempts(note: str, held: Container[str]) -> str:
    return RESTORE_ADVICE.sub(lambda found: found[0] if found[1] in held else "(git no longer has it)", note)


def _way_back(label: str, commands: Commands, held: Container[str] | None) -> str:
    return f"({commands(f'restore {label}')})" if held is None or label in held else ""


def verdict(iteration: Iteration, commands: Commands, held: Container[str] | None = None) -> str:
    parts = [] if iteration.counts else [f"{iteration.assignment.role}'s turn"]
    metric = "" if iteration.metric is None else f"metric {words.figure(iteration.metric)}"
    if iteration.outcome == "kept":
        tests = words.passing(iteration.tests_before, iteration.tests)
        parts += [f"kept {(iteration.commit or '')[:7]}".strip(), iteration.summary, tests and f"tests {tests}", metric]
    elif iteration.refusal:
        parts.append(f"{words.OUTCOMES[iteration.outcome]}: {iteration.refusal.reason}")
        if iteration.refusal.step == "metric" and iteration.summary:
            parts.append(f"idea: {iteration.summary}")
    else:
        parts += [words.OUTCOMES[iteration.outcome] if iteration.counts else "", iteration.summary]
    if iteration.outcome == "set_aside":
        parts.append(_way_back(iteration.label, commands, held))
        parts.append(words.taken_back(iteration))
    parts.append(one_line(words.claim_of(iteration)))
    parts += [f"note: {note}" for note in iteration.notes[:3]]
    return "  ".join(filter(None, parts))


def _about_the_owner(event: on.Event, commands: Commands) -> str | None:
    match event:
        case on.Asked(question=question):
            verb = "needs your consent," if question.action else "asks"
            asked = one_line(words.asked(question), words.room_for(question))
            return f"{verb} {question.id}: {asked}  ({commands.answer(question)})"
        case on.Answered():
            return f"{event.id} answered: {one_line(event.text)}"
        case on.Configured():
            shown = (key if key.startswith("notify") else f"{key} = {value}" for key, value in event.changes.items())
            return f"settings changed: {one_line(', '.join(shown))}"
        case on.StopRequested():
            return "will end after the current iteration"
    return None


def _about_the_branch(event: on.Event, now: Mapping[int, str]) -> str | None:
    match event:
        case on.Landed() if event.arrivals:
            commits = ((each.item, now.get(each.iteration, each.commit)) for each in event.arrivals)
            landed = ", ".join(
                f"{item} as {commit[:7]}" if commit else f"{item} (gone since)" for item, commit in commits
            )
            return f"landed {landed}" + ("  (tested as one batch)" if len(event.arrivals) > 1 else "")
        case on.Bisected():
            return f"{', '.join(event.items)} failed as one batch, so each half is tried: {event.reason}"
        case on.SentBack():
            return f"sent back {event.item}: {event.refusal.reason}"
        case on.Undone():
            return f"gone: {event.what} ({event.summary})"
        case on.Restored():
            return f"back on the branch: {iterations_named(event.iterations)}"
        case on.DropRefused():
            return f"iteration {event.iteration} was not dropped: {event.why}"
    return None


def _about_pulls(event: on.Event) -> str | None:
    match event:
        case on.HandedOver(pull=pull) if pull:
            conflicts = f"  conflicts with {', '.join(pull.conflicts)}" if pull.conflicts else ""
            return f"{event.item} {'updated' if event.is_update else 'handed over'}: {pull.url}{conflicts}".strip()
        case on.PullChanged() if event.news:
            return f"{event.item} {event.pull.url} {event.news}"
    return None


def _about_agents(entry: on.Entry) -> str | None:
    match event := entry.event:
        case on.Unavailable() if event.stand_in:
            return f"{event.stand_in} stands in: {words.absence(event.agent, event.absence, entry.at)}"
        case on.Unavailable():
            return words.absence(event.agent, event.absence, entry.at)
        case on.Returned():
            return f"{event.agent} is back"
        case on.JobSeen(seen=seen) if event.news:
            return f"note: {event.news}" + (f"  To start one: {seen.command}" if seen.command else "")
        case on.JobClosed() if event.rest:
            return f"{event.machine} {words.resting(event.rest, entry.at)}"
    return None


def _about_the_loop(entry: on.Entry) -> str | None:
    match event := entry.event:
        case on.Waited() if entry.slot and is_private(event):
            return f"worker {entry.slot} is {words.waiting_for(event.wait, entry.at)}" if event.wait.until else None
        case on.Waited():
            return words.waiting_for(event.wait, entry.at)
        case on.Paused():
            return f"paused: {event.why}"
        case on.Resumed():
            return "resumed"
        case on.Planned() if len(closed := [unit for unit in event.units if not unit.open]) == 1:
            return one_line(f"{closed[0].id} {closed[0].status}: {closed[0].title}")  # Several at once are an import.
        case on.CycleStarted():
            return f"cycle started by --{event.cycle.trigger}"
        case on.CycleEnded():
            because = event.unverified_because and f". {event.unverified_because}"
            return f"cycle done, {'verified' if event.verified else 'unverified'}{because}"
        case on.Ended():
            checked = (", verified" if event.verified else ", unverified") if event.reason == "completed" else ""
            because = event.unverified_because if event.unverified_because != event.why else ""
            return f"ended: {event.reason}{checked}. {event.why} {because}".rstrip()
    return None
