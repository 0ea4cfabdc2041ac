"""Starts a hook script or the command line with the right interpreter, from a copy of the plugin in the user's cache.

The copy takes the bytecode, which the plugin's folder must not, and outlives an update that removes that folder.
This folder runs on Python 3.9. This file is on every hook's path, so it imports little: not even pathlib.

    launch.py hook EVENT HOST [typed]  |  launch.py cli ARGS...  |  launch.py extra NAME
"""

from __future__ import annotations

import gc
import os
import sys
import zlib
from os.path import dirname, exists, join, realpath

HERE = dirname(realpath(__file__))
PLUGIN = dirname(dirname(HERE))
CACHE = join(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "perpetuum")
COPIED = ("perpetuum", "templates", "hooks", "requirements", "bin")
PINS = ("base.txt", "acp.txt", "board.txt", "fleet.txt", "notify.txt")
WAKING = ("wake", "stop_failure")
OBJECTS_BETWEEN_COLLECTIONS = 200_000
DELIBERATE = 100
"""Added to a hook's exit status, so that the guard can tell it from the interpreter's own."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType


def main(mode: str, arguments: list[str]) -> int:
    if mode == "hook":
        return run_hook(arguments[0], arguments[1], typed="typed" in arguments)
    try:
        if mode == "extra":
            print(builder().add_extra(sys.prefix, join(PLUGIN, "requirements"), arguments[0]))
            return 0
        code = enter("cli", may_build=True)
    except OSError as error:
        print(f"perpetuum cannot run this. {error}", file=sys.stdout if mode == "extra" else sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    run(join(code, "perpetuum", "__main__.py"), arguments)
    return 0


def run_hook(event: str, host: str, typed: bool) -> int:
    # Most of a hook's life is imports, which make no garbage: look for it seldom, and not at all on the way out.
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    try:
        run(join(enter(host, may_build=typed or event == "errand"), "hooks", event + ".py"), [host])
    except SystemExit as end:
        if end.code:
            return DELIBERATE + (2 if end.code == 2 and event in WAKING else 1)
    except Exception as error:
        import json

        why = f"perpetuum's {event} hook could not run. {error}"
        if isinstance(error, ImportError):
            why += f". {sys.executable} lacks a dependency. Unset PERPETUUM_PYTHON or remove {CACHE}, and try again."
        if event != "wake":
            print(json.dumps({"continue": False, "stopReason": why} if typed else {"systemMessage": why}))
    finally:
        gc.freeze()
    return 0


def run(script: str, arguments: list[str]) -> None:
    sys.argv = [script, *arguments]
    with open(script, "rb") as source:
        code = compile(source.read(), script, "exec", dont_inherit=True)
    exec(code, {"__name__": "__main__", "__file__": script})


def enter(user: str, may_build: bool) -> str:
    """Return the folder to run from, after replacing this process if it is not the right interpreter."""
    last = join(CACHE, "last-" + user)
    code, environment = PLUGIN, environment_of(PLUGIN)
    if os.environ.get("PERPETUUM_PYTHON"):
        if sys.version_info[:2] < (3, 11):
            raise OSError("PERPETUUM_PYTHON names a Python older than 3.11. Correct that variable, or unset it.")
    else:
        if may_build and not is_ready(environment):
            if builder().build(environment, join(PLUGIN, "requirements")):
                os.environ["PERPETUUM_BUILT"] = environment
        elif not is_ready(environment):
            # An update changed the requirements. The loop goes on with what it had, until a command builds them.
            if not (exists(last) and is_ready(environment := environment_of(last))):
                status = "$perpetuum:status" if user == "codex" else "/perpetuum:status"
                raise OSError(f"Its Python environment is not built. Type {status} to build it.")
            code = realpath(last)
        python = join(environment, "bin", "python")
        if sys.executable != os.path.abspath(python):
            os.execv(python, [python, "-I", __file__, *sys.argv[1:]])
    try:
        code = copy_of(code, environment, last)
    except OSError:  # A sandbox, or a full disk.
        sys.dont_write_bytecode = True
    sys.path.insert(0, code)
    return code


def environment_of(code: str) -> str:
    checksum = 0
    for name in PINS:
        with open(join(code, "requirements", name), "rb") as pins:
            checksum = zlib.crc32(pins.read(), checksum)
    return join(CACHE, "environments", f"{checksum:08x}")


def is_ready(environment: str) -> bool:
    return exists(join(environment, "perpetuum-ready")) and exists(join(environment, "bin", "python"))


def copy_of(code: str, environment: str, last: str) -> str:
    if exists(join(code, "environment")):
        return code
    listing = "\n".join(sorted(line for name in COPIED for line in describe(join(code, name))))
    copy = join(CACHE, "copies", f"{zlib.crc32(os.fsencode(listing)):08x}")
    if not exists(copy):
        builder().copy([join(code, name) for name in COPIED], copy, environment)
    if realpath(last) != realpath(copy):
        builder().point(last, copy)
    return copy


def describe(folder: str) -> list[str]:
    """A line for each file, which changes when the file does."""
    lines = []
    for entry in os.scandir(folder):
        if not entry.is_dir():
            facts = entry.stat()
            lines.append(f"{entry.path} {facts.st_size} {facts.st_mtime_ns}")
        elif entry.name != "__pycache__":
            lines += describe(entry.path)
    return lines


def builder() -> ModuleType:
    """The slow half, loaded only when there is something to write, and leaving no bytecode beside it."""
    sys.path.insert(0, HERE)
    sys.dont_write_bytecode = True
    try:
        return __import__("provision")
    finally:
        sys.dont_write_bytecode = False
        sys.path.remove(HERE)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
