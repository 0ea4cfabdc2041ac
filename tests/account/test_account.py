"""One small real task on your own host and account. IT SPENDS MONEY, so it runs only when you ask, and never in CI:

    PERPETUUM_ACCOUNT_TEST=claude scripts/test tests/account/test_account.py

The loop ends at the first of its caps. It checks them between calls, so the last call can go past one.
"""

import json
import os
import shlex
import subprocess
import sys

import pytest

from perpetuum.ratchet.repository import commit_all, init_repository
from perpetuum.system.installation import own_command

HOST = os.environ.get("PERPETUUM_ACCOUNT_TEST")
CAPS = ("--max-tokens", "500000", "--max-iterations", "3", "--max-time", "8m")
COST_CAP = ("--max-cost", "1")  # Codex reports no cost.
TASK = "Write slugify(text) in slug.py, so that test_slug.py passes. The loop runs the tests for you."
TESTS = """\
from slug import slugify


def test_words_are_lowered_and_joined():
    assert slugify("  Hello, World!") == "hello-world"
"""


@pytest.fixture
def empty_home():
    """The one exception: the account is in the real home."""


@pytest.mark.skipif(bool(os.environ.get("CI")), reason="spends money, so never in CI")
@pytest.mark.skipif(not HOST, reason="spends money: set PERPETUUM_ACCOUNT_TEST to claude or codex")
def test_a_real_agent_completes_a_small_task(tmp_path):
    init_repository(project := tmp_path / "slug")
    (project / "slug.py").write_text("def slugify(text):\n    raise NotImplementedError\n")
    (project / "test_slug.py").write_text(TESTS)
    commit_all(project, "Start")
    check = [sys.executable, "-B", "-m", "pytest", "-q"]
    options = ["--host", HOST, "--check", shlex.join(check), "--protect", "test_slug.py", *CAPS]
    options += COST_CAP if HOST == "claude" else ()
    env = os.environ | {"XDG_STATE_HOME": str(tmp_path / "state")}

    subprocess.run([*own_command(), "run", TASK, *options], cwd=project, env=env)

    status = json.loads(subprocess.check_output([*own_command(), "status", "--json"], cwd=project, env=env))
    print(f"Spent: {status['tokens']} tokens, {status['cost_usd'] or 'unknown'} USD")
    assert (status["reason"], status["verified"]) == ("completed", True)
    assert status["kept"] and status["tokens"]
    assert subprocess.run(check, cwd=project).returncode == 0
