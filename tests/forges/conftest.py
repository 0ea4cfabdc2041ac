import pytest

from tests.rig.gitea import running_gitea
from tests.rig.project import project  # noqa: F401


@pytest.fixture(scope="session")
def gitea(tmp_path_factory):
    with running_gitea(tmp_path_factory.mktemp("gitea")) as server:
        yield server


@pytest.fixture(params=["gitea"])
def hub(request, project, monkeypatch):  # noqa: F811
    """A repository on a forge, which is the project's origin."""
    repository = request.getfixturevalue(request.param).repository()
    project.git("remote", "add", "origin", repository.remote)
    project.env |= repository.env
    for name, value in repository.env.items():
        monkeypatch.setenv(name, value)
    return repository
