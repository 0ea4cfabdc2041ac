"""What a loop costs in a session."""

import sys
from collections.abc import Iterator
from functools import partial

from benchmarks.bench import Bench, Result, Timing, expect
from benchmarks.session import Session, brief_in

CHECK = ("--check", "true")
HARMLESS = {"tool_name": "Bash", "tool_input": {"command": "git status --short && pytest -q tests/test_parser.py"}}
YOUNG = 10


def idle(bench: Bench) -> Iterator[Result]:
    session, shell = Session(bench, bench.repository()), partial(bench.run, "sh", "-c", "true")
    for event, fields in (("Stop", {}), ("UserPromptSubmit", {"prompt": "Explain this function. " * 10})):
        hook = partial(_silent, session, event, fields)
        yield bench.compare(f"{event} with no loop / sh -c true", 3, hook, shell, repeat=10)


def guard(bench: Bench) -> Iterator[Result]:
    session = _looping(bench)
    risky = session.hook("PreToolUse", tool_name="Bash", tool_input={"command": "git push --force"})
    expect("deny" in risky.output, "the consent guard is not at work")
    hook, python = partial(_silent, session, "PreToolUse", HARMLESS), partial(bench.run, sys.executable, "-c", "pass")
    yield bench.compare("Consent guard / python -c pass", 3, hook, python, repeat=3)


def stop(bench: Bench) -> Iterator[Result]:
    imports = partial(bench.run, sys.executable, "-c", "import pydantic, git, filelock")
    for what, options in (("no check", ()), ("an instant check", CHECK)):
        yield bench.compare(
            f"Stop, {what} / importing the three libraries", 1.5, _looping(bench, *options).turn, imports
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
    yield Result("Brief, in bytes", 1200, max(first, later), f"{first} at first, then up to {later}")


def _looping(bench: Bench, *options: str, commits: int = 1) -> Session:
    session = Session(bench, bench.repository(commits=commits))
    session.start(*options)
    return session


def _silent(session: Session, event: str, fields: dict[str, object]) -> Timing:
    timing = session.hook(event, **fields)
    expect(not timing.output, f"the {event} hook said {timing.output}")
    return timing
