"""What a loop costs in a session."""

import sys
from collections.abc import Iterator
from functools import partial

from benchmarks.bench import Bench, Result, Timing, expect
from benchmarks.session import Session, brief_in

CHECK = ("--check", "true")
HARMLESS = {
    "a plain command": "git status --short && pytest -q tests/test_parser.py",
    "one that it must parse": "rm -rf build && pytest -q tests/test_parser.py",
}
IMPORTS = "import pydantic, git, filelock"
YOUNG = 10


def idle(bench: Bench) -> Iterator[Result]:
    session, shell = Session(bench, bench.repository()), partial(bench.run, "sh", "-c", "true")
    yield bench.compare("No loop, Stop / sh -c true", 3, partial(_silent, session, "Stop"), shell, repeat=10)
    command = partial(_silent, session, "PreToolUse", tool_name="Bash", tool_input={"command": "git status"})
    yield bench.compare("No loop, a command / sh -c true", 3, command, shell, repeat=10)
    for size in (200, 20_000):
        hook = partial(_silent, session, "UserPromptSubmit", prompt="word " * (size // 5))
        yield bench.compare(f"No loop, a prompt of {size:,} bytes / sh -c true", 3, hook, shell, repeat=10)


def guard(bench: Bench) -> Iterator[Result]:
    session, python = _looping(bench), partial(bench.run, sys.executable, "-c", "pass")
    risky = session.hook("PreToolUse", tool_name="Bash", tool_input={"command": "git push --force"})
    expect("deny" in risky.output, "the consent guard is not at work")
    for what, command in HARMLESS.items():
        hook = partial(_silent, session, "PreToolUse", tool_name="Bash", tool_input={"command": command})
        yield bench.compare(f"Consent guard, {what} / python -c pass", 3, hook, python, repeat=3)


def stop(bench: Bench) -> Iterator[Result]:
    floor = partial(bench.run, sys.executable, "-c", f"{IMPORTS}\nclass One(pydantic.BaseModel): field: int")
    for what, options in (("no check", ()), ("an instant check", CHECK)):
        yield bench.compare(
            f"Stop, {what} / the three libraries and one model", 1.5, _looping(bench, *options).turn, floor
        )


def transcript(bench: Bench) -> Iterator[Result]:
    size, long, short = bench.large(100_000_000), _looping(bench), _looping(bench)
    long.talk(size)
    short.talk(100_000)
    yield bench.compare(f"Stop, transcript of {size // 10**6} MB / 100 KB", 1.2, long.turn, short.turn)


def age(bench: Bench) -> Iterator[Result]:
    iterations = bench.large(10_000)
    old, young = _looping(bench, *CHECK, commits=iterations), _looping(bench, *CHECK)
    for _ in range(YOUNG):
        old.turn()
        young.turn()
    old.age(iterations)
    status = [partial(bench.run, bench.perpetuum, "status", cwd=each.root) for each in (old, young)]
    yield bench.compare(f"status at iteration {iterations:,} / {YOUNG}", 1.2, status[0], status[1])
    yield bench.compare(f"Stop at iteration {iterations:,} / {YOUNG}", 1.2, old.turn, young.turn)


def brief(bench: Bench) -> Iterator[Result]:
    session = Session(bench, bench.repository())
    first = len(session.start(*CHECK).encode())
    later = max(len(brief_in(session.turn()).encode()) for _ in range(YOUNG))
    yield Result("Brief in a session, in bytes", 1200, max(first, later), f"{first} at first, then up to {later}")


def _looping(bench: Bench, *options: str, commits: int = 1) -> Session:
    session = Session(bench, bench.repository(commits=commits))
    session.start(*options)
    return session


def _silent(session: Session, event: str, **fields: object) -> Timing:
    timing = session.hook(event, **fields)
    expect(not timing.output, f"the {event} hook said {timing.output}")
    return timing
