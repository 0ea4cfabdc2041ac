"""Tickets in, pull requests out, and the code through a real forge."""

import pytest

from tests.parallel.conftest import PYTEST
from tests.rig.gitea import running_gitea


@pytest.mark.long
def test_twenty_workers_turn_tickets_into_pull_requests(fleet, tmp_path, cleanup):
    (folder := tmp_path / "gitea").mkdir()
    forge = cleanup.enter_context(running_gitea(folder)).repository()
    fleet.project.commit({"test_shop.py": "def test_it():\n    pass\n", ".gitignore": "__pycache__\n"})
    fleet.git("remote", "set-url", "origin", forge.remote)
    fleet.git("push", "-q", forge.remote_with_password, "main")
    fleet.remote, tickets = forge.remote, [forge.issue(f"Ticket {number}") for number in range(20)]
    for home in (fleet.outside, tmp_path / "ant", tmp_path / "bee"):
        home.mkdir(exist_ok=True)
        (home / ".git-credentials").write_text(f"{forge.remote_with_password}\n")
        with (home / ".gitconfig").open("a") as settings:
            settings.write("[credential]\nhelper = store\n")
    fleet.machine("ant", "--slots", "2"), fleet.machine("bee", "--slots", "2")
    fleet.project.env |= forge.env
    script = "assert 'GITEA_TOKEN' not in os.environ"
    with fleet.running(script, "--tickets", "gitea:agent", "--pr", workers=20, check=PYTEST) as runner:
        output = runner.communicate(timeout=500)[0]
    assert (runner.returncode, len(fleet.project.turns)) == (0, 20), output
    assert sorted(int(pull.body.split("Closes #")[1].split()[0].rstrip(".")) for pull in forge.pulls()) == tickets
    assert fleet.git("ls-remote", "origin", "refs/perpetuum*") == ""
