"""What a test's name says: where the test is, and which parts of the name are only chance."""

import re
from collections.abc import Iterator

from perpetuum.core.patterns import pattern

SOURCE_FILE = pattern(r"(?:/.*|\S+)\.(?:[cm]?[jt]sx?|py|rb|go|rs|java)")
JAVA_CLASS = pattern(r"(?:[a-z]\w*\.)+[A-Z][\w$]*")
SEPARATOR = pattern(r"::| > |[/.]")
SCRIPT_SUFFIX = pattern(r"[cm]?[jt]sx?")
INVENTED = pattern(
    r"""TestMain|initializationError|"(?:before|after) (?:all|each)" hook\b.*"""
    r"""|(?:setUp|tearDown)(?:Class|Module)\b.*|"""
)
CHANCE = pattern(
    r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b0x[0-9a-f]{6,}|(?<![0-9a-z])(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{8,}"
    r"|(?<!\d)(?:1[6-9]\d{8,}|20\d{12,})(?:\.\d+)?|\d\.\d{9,}"
    r"|\d{4}-\d\d-\d\d(?:[T _]\d\d:\d\d(?::\d\d)?(?:[.,]\d+)?)?|\d\d:\d\d:\d\d(?:[.,]\d+)?"
    r"|(?:/private)?/(?:tmp|var/tmp|var/folders)/[^\s\]:]*|(?:localhost|127\.0\.0\.1):\d+",
    re.I,
)


def own_name(test: str) -> str:
    """Without the file, class or suite that it is in."""
    stem, bracket, parameters = test.partition("[") if test.endswith("]") else (test, "", "")
    return re.split("::| > ", stem)[-1] + bracket + parameters


def place_of(test: str) -> str:
    return test.removesuffix(own_name(test))


def file_of(test: str) -> str | None:
    file = test.partition("::")[0]
    return file if SOURCE_FILE.fullmatch(file) else None


def containers(test: str) -> Iterator[str]:
    """Each name that could stand for this test among others: its suites, file and folders, and patterns.

    `folder/*.go` stands for a package, and `folder/**/*.rs` for all below. `.js` there means TypeScript too.
    """
    yield from ("", ".")
    yield from (test[: found.start()] for found in SEPARATOR.finditer(test))
    file = test.partition("::")[0]
    suffix = file.rpartition(".")[2]
    suffix = "js" if SCRIPT_SUFFIX.fullmatch(suffix) else suffix
    folders = ["", *(file[: at + 1] for at, letter in enumerate(file) if letter == "/")]
    yield f"{folders[-1]}*.{suffix}"
    yield from (f"{folder}**/*.{suffix}" for folder in folders)


def is_invented(test: str) -> bool:
    """Runners make up such a failing test when a build or a set-up fails. It vanishes with the cause."""
    return bool(INVENTED.fullmatch(own_name(test)))


def without_chance(test: str) -> str:
    """Without random ids, addresses, times and temporary paths."""
    return CHANCE.sub("\0", test)


def is_inside(test: str, container: str) -> bool:
    return container in containers(test)
