"""Work that a Markdown plan tells in prose, under headings such as Phase 1."""

import re

from perpetuum.core.text import count_of
from perpetuum.onboarding.sections import (
    REMARKS,
    Section,
    as_written,
    is_closed,
    is_named_as_work,
    is_story,
    name_of,
    priority_under,
    under_done,
)
from perpetuum.onboarding.stories import Story

_PHASE = re.compile(r"(\d+ )*(phase|step|stage|milestone|sprint) (\d+[a-z]?|[a-e]|[ivx]+|one|two|three|four|five)\b.*")
_ROUTINE = re.compile(
    r".*\b(smoke tests?|definition of done|before (a |each |every )?(releas|merg|deploy|commit)\w*).*"
)


def weigh_prose(sections: list[Section], found: list[list[Story]]) -> tuple[str, ...]:
    """A few boxes must not hide that the work is told in prose. Changes `found`, and says what it left out."""
    phases = {at: _under(at, sections) for at, each in enumerate(sections) if _is_phase(each)}
    bare = [at for at, inside in phases.items() if not any(found[each] for each in inside)]
    bare = [at for at in bare if not any(at in phases[other][1:] for other in bare)]
    listed = [at for at, stories in enumerate(found) if stories]
    routine = [at for at in listed if any(map(_ROUTINE.fullmatch, sections[at].names[:1]))]
    prose = [each for at, each in enumerate(sections) if not found[at] and each.parents and as_written(each.lines)]
    if any(is_story(sections[at]) or (is_named_as_work(sections[at]) and found[at][0].open) for at in listed):
        bare = bare if len(bare) < len(phases) else []  # Then they only sum up what is listed elsewhere.
    left_out = routine if bare or (routine == listed and len(prose) > 1) else []
    notes = tuple(
        f"Not imported: {count_of(len(found[at]), 'item')} under '{name_of(sections[at])}'." for at in left_out
    )
    for at in left_out:
        found[at] = []
    for at in bare:
        found[at] = [_phase([sections[each] for each in phases[at]])]
    for at, inside in phases.items():
        if at in bare or any(other < at for other in bare):
            earlier = [story for other in phases if other < at for each in phases[other] for story in found[each]]
            for story in (story for each in inside for story in found[each]):
                story.depends_on += [_id_of(each) for each in earlier if each.open and each is not story]
    return notes


def _id_of(story: Story) -> str:
    story.id = story.id or f"line {story.line}"
    return story.id


def _is_phase(section: Section) -> bool:
    names = section.names
    is_own = section.heading and _PHASE.fullmatch(names[0]) and not any(map(_PHASE.fullmatch, names[1:]))
    return bool(is_own and not any(map(REMARKS.fullmatch, names[1:])))


def _under(at: int, sections: list[Section]) -> list[int]:
    heading = sections[at].heading
    return [at, *(other for other, each in enumerate(sections) if any(line is heading for line in each.parents))]


def _phase(sections: list[Section]) -> Story:
    first, name = sections[0], name_of(sections[0])
    lines = [line for each in sections for line in (each.heading, *each.lines) if line]
    done = under_done(first) or is_closed(name) or bool(re.search(r"(?i)✅|[-–—(\[] ?(done|completed?)\W*$", name))
    return Story(name, lines[0].number, done=done, priority=priority_under(first), body=as_written(lines[1:]))
