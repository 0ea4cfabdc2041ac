import pytest

from perpetuum.cli.context import Context
from perpetuum.cli.main import execute
from tests.rig.project import project  # noqa: F401


@pytest.fixture
def perpetuum(project, monkeypatch, capsys):  # noqa: F811
    """Runs a command in this process, and returns what it printed."""
    for name in ("XDG_STATE_HOME", "XDG_DATA_HOME", "CLAUDE_CODE_SESSION_ID", "CODEX_SESSION_ID"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", project.env["HOME"])

    def run(*arguments, exits=0, **context):
        status = execute(arguments, Context(**{"cwd": project.root} | context))
        printed = "".join(capsys.readouterr())
        assert status == exits, printed
        return printed

    return run
