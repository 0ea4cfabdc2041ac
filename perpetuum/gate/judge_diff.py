"""A diff for the judge, in which no file can crowd another out, and every cut is marked."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, NamedTuple

from perpetuum.core.text import count_of, one_line, redact
from perpetuum.ratchet.objects import Delta, Objects
from perpetuum.system.files import readable

SHOWN_BYTES = 60_000
LEAST_BYTES = 400
"""A file that cannot have this much is only listed."""
FILES_LISTED = 500
FILE_BYTES = 20 * 1024**2
"""Of one file, in the saved diff."""
PATCH = ("diff-tree", "-r", "-p", "-M", "--text", "--no-ext-diff", "--no-textconv", "--no-color")


class Section(NamedTuple):
    is_old_test: bool
    size: int
    start: bytes


def for_the_judge(objects: Objects, old: str, new: str, is_test: Callable[[str], bool], whole: Path) -> str:
    """Also saves all of it as `whole`."""
    if not (deltas := objects.diff(old, new)):
        return ""
    old_tests = {path for path, delta in deltas.items() if delta.old.exists and is_test(path)}
    paths = sorted(deltas, key=lambda path: path not in old_tests)
    names = [f"{_verb(deltas[path])}: {one_line(readable(path), 300)}" for path in paths]
    sections: list[Section] = []
    whole.parent.mkdir(parents=True, exist_ok=True)
    with whole.open("wb") as saved, objects.git.stream(*PATCH, old, new, "--") as patch:
        saved.write("\n".join((*names, "", "")).encode())
        for text in _sections(patch):
            saved.write(text)
            header = text.partition(b"\n")[0].decode(errors="surrogateescape").replace('"', "")
            is_old_test = header.removeprefix("diff --git a/").partition(" b/")[0] in old_tests
            sections.append(Section(is_old_test, len(text), text[: SHOWN_BYTES if len(sections) < 2000 else 1000]))
    more = [f"and {len(names) - FILES_LISTED:,} more, which {whole} lists"] if len(names) > FILES_LISTED else []
    head = [f"{count_of(len(names), 'file')} changed:", *names[:FILES_LISTED], *more, ""]
    return "\n".join((*head, *_within_budget(sections, whole)))


def _within_budget(sections: list[Section], whole: Path) -> Iterator[str]:
    """The owner's tests come first, with up to two thirds. What a small file does not need goes to the larger ones."""
    room, unshown = SHOWN_BYTES, 0
    tests, others = ([each for each in sections if each.is_old_test == wanted] for wanted in (True, False))
    for group, held_back in ((tests, min(SHOWN_BYTES // 3, sum(each.size for each in others))), (others, 0)):
        for at, section in enumerate(sorted(group, key=lambda each: each.size)):
            share = min(max((room - held_back) // (len(group) - at), LEAST_BYTES), len(section.start))
            if share > room - held_back:
                unshown += 1
                continue
            room -= share
            shown = section.start[:share] if share == section.size else section.start[:share].rpartition(b"\n")[0]
            yield shown.decode(errors="replace").rstrip("\n")
            if share < section.size:
                yield f"[CUT: {section.size - len(shown):,} more bytes of this file's diff are in {whole}]"
    if unshown:
        yield f"[CUT: the diffs of {count_of(unshown, 'file')} are only in {whole}]"


def _sections(patch: IO[bytes]) -> Iterator[bytes]:
    lines, size = list[bytes](), 0
    for line in patch:
        if line.startswith(b"diff --git ") and lines:
            yield _cleaned(lines, size)
            lines, size = [], 0
        size += len(line)
        lines += [line] if size <= FILE_BYTES else []
    if lines:
        yield _cleaned(lines, size)


def _cleaned(lines: list[bytes], size: int) -> bytes:
    """Git is told to take everything for text, or an attribute could hide a change."""
    text = b"".join(lines)
    if text.count(b"\0") > 8:
        return lines[0] + b"[a binary file]\n"
    cut = f"[CUT: over {FILE_BYTES // 1024**2} MB. Read the file itself.]\n" if size > FILE_BYTES else ""
    return (redact(text.replace(b"\0", b"").decode(errors="replace")) + cut).encode()


def _verb(delta: Delta) -> str:
    return "added" if not delta.old.exists else "changed" if delta.new.exists else "deleted"
