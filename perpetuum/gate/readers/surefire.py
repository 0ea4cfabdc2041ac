"""Reads the reports that Maven's Surefire and Failsafe always write. That needs no shim, so `./mvnw` works too."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from perpetuum.core.patterns import pattern
from perpetuum.gate.outcomes import FAILED, UNLOADABLE, ReportedTests
from perpetuum.gate.readers import junit
from perpetuum.gate.readers.base import Bystander, Setup
from perpetuum.system.files import read_tail, signature
from perpetuum.workspace.base import working_folder

MODULE = pattern(r"<(?:module|subproject)>\s*([^<]+?)\s*</")
COMPILER_ERROR = pattern(r"^.{0,20}ERROR.{0,9}\] (/.+?\.java):\[\d+,\d+\] .*", re.M)
FORK_CRASHED = "The forked VM terminated without properly saying goodbye"
SIGNATURE = pattern(r"(?<=\w)(?:\([\w$.,\[\] ]*\)|\{[\w$.,\[\] ]*\})")
OUTPUT_BYTES = 256 * 1024


class SurefireReports(Bystander):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._stale = {report: signature(report) for module in self._modules() for report in _reports_of(module)}

    def read_into(self, reported: ReportedTests) -> None:
        modules = [] if reported.has_junit else self._modules()
        if not modules:
            return
        is_red = False
        for module in modules:
            fresh = [report for report in _reports_of(module) if self._stale.get(report) != signature(report)]
            reported.reports += bool(fresh)
            for report in fresh:
                is_red |= self._read(reported, module, report)
        output = read_tail(self.setup.output, OUTPUT_BYTES)
        if (error := COMPILER_ERROR.search(output)) and any((module / "src/test").is_dir() for module in modules):
            # Maven builds no module after this one, wherever that lies.
            top = max(modules, key=lambda module: (module in Path(error[1]).parents, -len(module.parts)))
            reported.add(self.setup.relative(f"{top}/**/*.java"), UNLOADABLE, self.setup.relative(error[0]))
        reported.may_omit |= (is_red and len(modules) > 1) or FORK_CRASHED in output

    def _read(self, reported: ReportedTests, module: Path, report: Path) -> bool:
        cases = junit.cases_in(reported, junit.load(report), self.setup.relative(str(report)), self.setup.heed_cancel)
        outcomes = set()
        for _, case in cases or ():
            self.setup.heed_cancel()
            outcome, message = junit.outcome_of(case)
            name = self._name(module, case)
            if outcome == FAILED and "::" not in name:
                outcome = UNLOADABLE
            if "::" in name or outcome == UNLOADABLE:
                reported.add(name, outcome, message)
            outcomes.add(outcome)
        return bool(outcomes & {FAILED, UNLOADABLE})

    def _name(self, module: Path, case: Any) -> str:
        """Only the file, for the case that Surefire invents when a class cannot be set up."""
        java_class, method = case.classname or "", SIGNATURE.sub("", case.name or "")
        outer, *inner = java_class.split("$")
        source = module / "src/test/java" / f"{outer.replace('.', '/')}.java"
        is_invented = method in ("", java_class, "initializationError")
        parts = [str(source if os.path.exists(source) else module / outer), *([] if is_invented else [*inner, method])]  # noqa: PTH110
        return self.setup.relative("::".join(parts))

    def _modules(self) -> list[Path]:
        """Those of a project where the check runs, in a folder there, or where the check says."""
        root = str(working_folder(self.setup.root, self.setup.settings))
        named = [word.removesuffix("pom.xml") for word in re.findall(r"[\w./-]*/[\w./-]*", self.setup.command)]
        folders = (os.path.join(root, name) for name in ("", *os.listdir(root), *named))  # noqa: PTH118, PTH208
        waiting = [Path(folder) for folder in folders if os.path.isfile(f"{folder}/pom.xml")]  # noqa: PTH113
        found: set[Path] = set()
        while waiting:
            module = waiting.pop().resolve()
            if module not in found and (pom := read_tail(module / "pom.xml", junit.MOST_BYTES)):
                found.add(module)
                waiting += [module / name for name in MODULE.findall(pom) if (module / name).is_dir()]
        return sorted(found)


def _reports_of(module: Path) -> Iterator[Path]:
    for plugin in ("surefire", "failsafe"):
        yield from sorted(module.glob(f"target/{plugin}-reports/TEST-*.xml"))
