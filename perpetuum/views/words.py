"""Figures, times and commands, worded the same way in every view."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta

from perpetuum.core.assurance import FOR_ALL_OF_IT
from perpetuum.core.durations import show_duration
from perpetuum.core.jobs import Rest
from perpetuum.core.patterns import pattern
from perpetuum.core.phases import Wait
from perpetuum.core.text import clip
from perpetuum.core.turn import Absence
from perpetuum.core.work import FILES_NAMED, Iteration, OpenTurn, Question
from perpetuum.hosts.table import SHELL_PREFIX
from perpetuum.views.diffs import changed_lines

OUTCOMES = {"kept": "kept", "unchanged": "no change", "repair": "needs repair", "set_aside": "set aside"}
FATES = OUTCOMES | {"gone": "gone", "unlanded": "not landed"}
DIFF_BYTES = 500
PAUSING = "Its turn is still running. Until it says paused, your edits in its checkout count as the agent's."
_ADVICE = pattern(
    r"(?:^|(?<=: )|(?<=`))(?:[/$]perpetuum:|perpetuum )"
    r"(answer|cancel|config|drop|log|loop|merge|nudge|pause|pr|remove|report|restore|resume|run|status)\b(?=([^`\n]*))"
)
_GIT_ADVICE = pattern(
    r"(?:(?<=: )|(?<=`))git (?=(?:am|bisect|branch|cherry-pick|diff|fsck|log|merge|pull|push|rebase|remote|revert|show"
    r"|status|switch)\b)"
)
_OF_NO_LOOP = pattern(r"--name |--help|--all|--worktree|^ \"TASK\"")


@dataclass(frozen=True)
class Commands:
    """What the owner types, in the place where the loop runs."""

    prefix: str = SHELL_PREFIX
    name: str | None = None

    def __call__(self, words: str) -> str:
        return f"{self.prefix}{words}" + (f" --name {self.name}" if self.name else "")

    def within(self, advice: str) -> str:
        """Our own sentences quote commands as they would be typed beside the loop. These take their place."""

        def reworded(found: re.Match[str]) -> str:
            verb = "run" if found[1] == "loop" else found[1]  # A shell has no session, so a runner takes it up.
            return f"{self.prefix}{verb}" + ("" if _OF_NO_LOOP.search(found[2]) else f" --name {self.name}")

        return _ADVICE.sub(reworded, advice)

    def answer(self, question: Question) -> str:
        return self(f"answer {question.id} {'yes' if question.takes_yes_or_no else 'TEXT'}")


def git_within(advice: str, git: str) -> str:
    """`git` is what leads to the loop's checkout from any folder."""
    return _GIT_ADVICE.sub(lambda _: f"{git} ", advice)


def moment(at: datetime, now: datetime | None = None) -> str:
    """In local time, without the date if that is `now`'s."""
    local = at.astimezone()
    today = now is not None and now.astimezone().date() == local.date()
    return f"{local:%H:%M}" if today else f"{local:%b} {local.day} {local:%H:%M}"


def period(start: datetime, end: datetime | None) -> str:
    return moment(start) if end is None or moment(end) == moment(start) else f"{moment(start)} to {moment(end, start)}"


def span(duration: timedelta) -> str:
    """To the two largest units, and without seconds once they no longer matter."""
    seconds = max(0, int(duration.total_seconds()))
    unit = 3600 if seconds >= 86400 else 60 if seconds >= 600 else 1
    return show_duration(timedelta(seconds=seconds - seconds % unit))


def figure(value: float) -> str:
    return f"{value:.10g}"


def out_of(count: int, limit: int) -> str:
    return f"{count}/{limit}" if limit else str(count)


def passing(before: tuple[int, int] | None, after: tuple[int, int] | None) -> str:
    if after is None:
        return ""
    change = f"{before[0]} → " if before and before[0] != after[0] else ""
    return f"{change}{after[0]} of {after[1]}"


def figures(iteration: Iteration) -> str:
    """What a verdict moved, for a list where every row would otherwise repeat the one before."""
    moved = iteration.outcome == "kept" and iteration.tests and iteration.tests != iteration.tests_before
    tests = f"tests {passing(iteration.tests_before, iteration.tests)}" if moved else ""
    return ", ".join(filter(None, [tests, "" if iteration.metric is None else f"metric {figure(iteration.metric)}"]))


def waiting_for(wait: Wait, now: datetime) -> str:
    until = f" until {moment(wait.until, now)} ({span(wait.until - now)})" if wait.until and wait.until > now else ""
    return f"waiting{until}: {wait.why}"


def absence(agent: str, why: Absence, now: datetime) -> str:
    how = f"is out until {moment(why.until, now)}" if why.outage.passes else "cannot work"
    return f"{agent} {how} ({why.outage.words}: {why.outage.message})"


def turn_name(turn: OpenTurn) -> str:
    role = turn.assignment.role
    return f"iteration {turn.label}" if role == "worker" else f"the {role}'s turn"


def resting(rest: Rest, now: datetime) -> str:
    return f"takes no job until {moment(rest.until, now)} ({rest.why})"


def asked(question: Question, *, with_diff: bool = True, git: str = "git") -> str:
    """The question, with its options or with the command that needs consent."""
    text = question.text
    if question.action and question.action not in text:
        text += f" Command: {question.action}"
    if question.action:  # On one line, two commands would read as one.
        text = text.replace("\n", " ⏎ ")
    if change := question.change:
        lines = " ⏎ ".join(_changed_lines(change.diff)) if with_diff else ""
        text += f" Diff: {clip(lines, DIFF_BYTES)}" * with_diff
        if change.is_cut or len(lines.encode()) > DIFF_BYTES:
            text += f" Only a part of the change is shown. {FOR_ALL_OF_IT}{change.diff_command(git)}"
    options = question.options or ("yes, no" if question.takes_yes_or_no else "")
    return f"{text} — Options: {options}" if options else text


def room_for(question: Question) -> int:
    """The bytes that a view gives to `asked`. A command is never cut: nobody should allow what they cannot read."""
    return 2500 + len(" ⏎ ".encode()) * len(question.action or "")


def _changed_lines(diff: str) -> list[str]:
    return [f"{line[0]} {line[1:].strip()}" for line in changed_lines(diff) if line[1:].strip()]


def claim_of(iteration: Iteration) -> str:
    if iteration.confirmed and iteration.assignment.unit:
        return ""  # Only its mode can say whether the unit is done.
    if iteration.confirmed:
        return "done, verified" if iteration.verified else "done, unverified"
    if iteration.doubt:
        return "not done yet: " + iteration.doubt.strip().partition("\n")[0].removesuffix(":")
    return "blocked" if iteration.blocked else ""


def taken_back(iteration: Iteration) -> str:
    """Some of it may be the owner's, if they worked during the turn."""
    more = " and perhaps more" if len(iteration.files) == FILES_NAMED else ""
    return f"took back: {', '.join(iteration.files)}{more}" if iteration.files else ""
