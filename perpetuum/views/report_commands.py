"""The commands in a report. It is read later and elsewhere, so each names its loop and leads to its folder."""

import shlex
from collections.abc import Iterable

from perpetuum.core.patterns import pattern
from perpetuum.store.place import Place
from perpetuum.views.evidence import restorable
from perpetuum.views.lines import RESTORE_ADVICE, without_lost_attempts
from perpetuum.views.overview import Overview
from perpetuum.views.words import Commands

_GIT = pattern(r"(?<=: )git (?=(?:restore|branch) )")


def home_of(place: Place) -> Place:
    """The repository's main checkout, which outlasts its worktrees. A bare repository has none."""
    main = place.sibling(".")
    return main if (main.root / ".git").exists() else place


def restore_commands(view: Overview, labels: Iterable[str]) -> dict[str, str]:
    """Only those that would work."""
    return {label: view.commands(f"restore {label}") for label in restorable(view, list(labels))}


def reworded_notes(view: Overview) -> list[str]:
    notes = view.state.warnings
    held = restorable(view, [label for note in notes for label in RESTORE_ADVICE.findall(note)])
    reworded = [view.commands.within(without_lost_attempts(note, held)) for note in notes]
    if view.commands.prefix == Commands.prefix:  # It is for a pull request, where no folder is named.
        return reworded
    if view.damage or view.settings.in_slots:  # There is no telling which checkout a note is about.
        return reworded
    git = f"git -C {shlex.quote(str(view.loop.place.root))} "
    return [_GIT.sub(lambda _: git, note) for note in reworded]
