import subprocess

import pytest

from perpetuum.execution import tokens
from tests.parallel.conftest import backlog  # noqa: F401
from tests.rig.fixtures import *  # noqa: F403
from tests.rig.gitea import running_gitea
from tests.rig.github import standing_in
from tests.rig.project import project  # noqa: F401

FORGES = ("gitea", "github")


def mainly(kind):
    """For a test of code that both forges share: the other one's turn comes only with --all."""
    kinds = [each if each == kind else pytest.param(each, marks=pytest.mark.long) for each in FORGES]
    return pytest.mark.parametrize("hub", kinds, indirect=True)


def only(kind):
    return pytest.mark.parametrize("hub", [kind], indirect=True)


@pytest.fixture(scope="session")
def gitea_server(tmp_path_factory):
    with running_gitea(tmp_path_factory.mktemp("gitea")) as server:
        yield server


@pytest.fixture
def gitea(gitea_server):
    return gitea_server.repository()


@pytest.fixture
def github(tmp_path):
    with standing_in(tmp_path) as repository:
        yield repository


@pytest.fixture(autouse=True)
def no_token_of_an_earlier_test(monkeypatch):
    monkeypatch.setattr(tokens, "_withheld", {})


@pytest.fixture(params=FORGES)
def hub(request, project, monkeypatch):  # noqa: F811
    """A repository on a forge, which is the project's origin and has its first commit."""
    repository = request.getfixturevalue(request.param)
    project.git("remote", "add", "origin", repository.remote)
    project.git("push", "-q", repository.remote_with_password, "main")
    project.env |= repository.env
    for name, value in repository.env.items():
        monkeypatch.setenv(name, value)
    return repository


def on(hub, *arguments):
    """Git, in the forge's own repository."""
    return subprocess.check_output(["git", *arguments], cwd=hub.folder, text=True).strip()


def branches(hub):
    return on(hub, "branch", "--format=%(refname:short)").split()


def colleague_pushes(hub, project, branch, name):  # noqa: F811
    """A commit that adds a file. Returns it."""
    clone = project.outside / f"clone-{name}"
    project.git("clone", "-q", "-b", branch, hub.remote_with_password, str(clone))
    (clone / name).write_text("from a colleague\n")
    for step in (("add", "-A"), ("commit", "-qm", f"Add {name}"), ("push", "-q")):
        project.git("-C", str(clone), *step)
    return on(hub, "rev-parse", branch)
