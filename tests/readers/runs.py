"""Runs a check on a real project, with the readers and without."""

import re
import subprocess
from difflib import unified_diff
from types import SimpleNamespace

import pytest

from perpetuum.core.contract import Settings
from perpetuum.execution.local import LocalExecutor
from perpetuum.gate.base import Terms, Tools
from perpetuum.gate.check_run import run_check
from tests.rig.toolchains import node_modules, toolchain_env

DIFFERS_ANYWAY = re.compile(r"\(cached\)|\d[\d.:]* ?m?s\b|\(\d+\)|duration_ms.*|Start at.*|Duration.*|Time:.*")


class Checked:
    def __init__(self, shop, monkeypatch, output):
        self.shop, self.monkeypatch, self.output = shop, monkeypatch, output

    def use(self, *toolchains):
        for name, value in toolchain_env(*toolchains).items():
            self.monkeypatch.setenv(name, value)

    def use_npm(self, package):
        self.use(package)
        (self.shop.root / "node_modules").symlink_to(node_modules(package))
        self.shop.write({".gitignore": "node_modules\n"})

    def run(self, command, stop=lambda: False, only=(), **settings):
        root, terms = self.shop.root, Terms(Settings(check=(command,), **settings), None, None)
        tools = Tools(SimpleNamespace(root=root), LocalExecutor(), None, root, self.output.parent, stop)
        return run_check(command, terms, tools, self.output, only=only)

    def tests(self, command, **settings):
        return self.run(command, **settings).reported.tests

    def run_unchanged(self, command):
        """Also holds that the output and exit status are those of a run without us."""
        plain = subprocess.run(
            command, shell=True, cwd=self.shop.root, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        run = self.run(command)
        ours, theirs = (DIFFERS_ANYWAY.sub("", text) for text in (self.output.read_text(), plain.stdout))
        assert ours == theirs, "\n".join(unified_diff(theirs.splitlines(), ours.splitlines()))
        assert run.finished.status == plain.returncode
        return run.reported


@pytest.fixture
def checked(shop, monkeypatch, tmp_path):
    return Checked(shop, monkeypatch, tmp_path / "check.log")
