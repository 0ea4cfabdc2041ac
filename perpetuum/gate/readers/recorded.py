"""Puts recorders in the way of the test runners that a check may start, and reads what they wrote down.

A recorder is a shim early on PATH, a script that node loads first, or one that Python does. Each takes all three out
of the environment before it lets a test run, so a runner that a test starts is left alone.
"""

import json
import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from perpetuum.core.patterns import pattern
from perpetuum.execution.base import Finished
from perpetuum.gate.outcomes import ReportedTests
from perpetuum.gate.readers.base import Setup
from perpetuum.gate.readers.shim import preload_option
from perpetuum.system.files import read_tail

HERE = Path(__file__).parent
PROGRAMS = ("go", "cargo", "ctest", "node", "cmake")
"""The first three have a reader of their name. CMake is to find no shim, whose path it would remember."""
PYTHONS = ("python", "python3")
LAUNCHER = """import sys
sys.path.append(sys.argv[1])
from perpetuum.gate.readers.shim import main
sys.exit(main(*sys.argv[2:]))"""
SHIM = """#!/bin/sh
rest=:$PATH:
while case $rest in *:{bin}:*) ;; *) false ;; esac; do rest=${{rest%%:{bin}:*}}:${{rest#*:{bin}:}}; done
rest=${{rest#:}}
PATH=${{rest%:}}
case ${{PYTEST_CURRENT_TEST:+inside a test }}"${{0##*/}} $* " in
go\\ *test\\ * | cargo\\ *test\\ * | cargo*\\ t\\ * | ctest\\ *)
    exec {python} -I -S -c {launcher} {package} {scratch} "${{LC_CTYPE-}}" "${{0##*/}}" "$@" ;;
node\\ *) # The check may have set these variables anew.
    case ${{NODE_OPTIONS-}} in *{preload}*) ;;
    *) export NODE_OPTIONS="${{NODE_OPTIONS:+$NODE_OPTIONS }}"{preload} ;; esac ;;
python*\\ unittest\\ *)
    case ${{PYTHONPATH-}} in *{scratch}*) ;; *) export PYTHONPATH="${{PYTHONPATH:+$PYTHONPATH:}}"{scratch} ;; esac ;;
esac
exec "${{0##*/}}" "$@"
"""
PRELOAD = "try {{ require({script})(__dirname, {option}); }} catch (error) {{ /* Then no test is counted. */ }}\n"
SITE_CUSTOMIZE = """import os, sys
folder, path, ours = os.path.dirname(__file__), sys.path[:], sys.modules.pop("sitecustomize")
sys.path[:] = [entry for entry in path if entry != folder]
try:
    import sitecustomize
except ImportError:
    sys.modules["sitecustomize"] = ours
finally:
    sys.path.insert(path.index(folder), folder)
with open({hooks!r}, "rb") as file:
    exec(compile(file.read(), "<perpetuum>", "exec"), {{"__name__": "hooks", "places": (folder, {here!r})}})
"""
NODE_REFUSES = pattern(r"Cannot find module '[^']*preload\.cjs'|resource: '[^']*preload\.cjs'|in NODE_OPTIONS")


class Recorders:
    def __init__(self, setup: Setup) -> None:
        self._setup, self._records, self._bin = setup, setup.scratch / "records", setup.scratch / "bin"
        self._records.mkdir()
        self._preload, self._preloads = preload_option(setup.scratch), True
        scratch = setup.scratch
        script = json.dumps(str(HERE / "node/preload.cjs"))
        (scratch / "preload.cjs").write_text(PRELOAD.format(script=script, option=json.dumps(self._preload)))
        # The reader for pytest puts this folder on PYTHONPATH.
        (scratch / "sitecustomize.py").write_text(
            SITE_CUSTOMIZE.format(hooks=str(HERE / "python_hooks.py"), here=str(HERE))
        )
        self._write_shims()

    @contextmanager
    def listening(self) -> Iterator[dict[str, str | None]]:
        env: dict[str, str | None] = {"PATH": os.pathsep.join((str(self._bin), *os.get_exec_path()))}
        if self._preloads:
            env["NODE_OPTIONS"] = f"{os.environ.get('NODE_OPTIONS', '')} {self._preload}".strip()
        yield env

    def backs_off(self, finished: Finished, output: Path) -> bool:
        """As when node runs in a container, or may read only some files."""
        if finished.ok or not self._preloads or not NODE_REFUSES.search(read_tail(output, 8192)):
            return False
        self._preloads = False
        for path in (self._bin / "node", *self._records.iterdir()):
            path.unlink(missing_ok=True)
        return True

    def read_into(self, reported: ReportedTests) -> None:
        runs = set()
        for path in [] if reported.has_junit else sorted(self._records.glob("*.json")):
            record = json.loads(path.read_bytes())
            runs.add(record["run"])
            reported.may_omit |= record["stopped_early"]
            for name, outcome, message in record["tests"]:
                self._setup.heed_cancel()
                reported.add(self._setup.relative(name), outcome, self._setup.relative(message))
        reported.reports += len(runs)

    def _write_shims(self) -> None:
        """Only for what is installed, since a check may ask whether it is."""
        setup, shim = self._setup, self._setup.scratch / "shim"
        words = {
            "bin": self._bin,
            "python": sys.executable,
            "launcher": LAUNCHER,
            "package": HERE.parents[2],
            "scratch": setup.scratch,
            "preload": self._preload,
        }
        shim.write_text(SHIM.format_map({name: shlex.quote(str(word)) for name, word in words.items()}))
        shim.chmod(0o700)
        self._bin.mkdir()
        folders = os.get_exec_path()
        for program in PROGRAMS + (PYTHONS if "unittest" in setup.command else ()):
            if any(os.access(f"{folder}/{program}", os.X_OK) for folder in folders):
                (self._bin / program).symlink_to(shim)
