"""Which server a remote means, and which token that gets. Nothing here sends a request."""

import os

import pytest

from perpetuum.core.errors import ForgeTrouble
from perpetuum.forges.table import open_forge

TOKENS = {"GH_TOKEN": "public", "GH_ENTERPRISE_TOKEN": "enterprise", "GITEA_TOKEN": "gitea"}
GITHUB = ("https://api.github.com", "o/r", "public")


@pytest.fixture
def located(project, monkeypatch):
    (gh := project.outside / "gh").write_text('#!/bin/sh\n[ "$4" = known.test ] && echo "stored$GH_ENTERPRISE_TOKEN"\n')
    gh.chmod(0o755)
    monkeypatch.setenv("PATH", str(project.outside), prepend=os.pathsep)

    def locate(url, kind=None, **variables):
        project.git("config", "url.https://github.com/.insteadOf", "hub:")
        project.git("remote", "add", "origin", url)
        for name, value in (TOKENS | variables).items():
            monkeypatch.setenv(name, value)
        address = open_forge(project.root, kind).address
        return address.api, address.repository, address.token

    return locate


@pytest.mark.parametrize(
    ("url", "kind", "variables", "expected"),
    [
        ("https://me:secret@GitHub.com/o/r.git/", None, {"GITEA_URL": "https://tea.test"}, GITHUB),
        ("git@github.com:o/r.git", None, {"GH_HOST": "work.test"}, GITHUB),
        ("ssh://git@ssh.github.com:443/o/r", None, {}, GITHUB),
        ("hub:o/r", None, {}, GITHUB),
        ("git@work.test:o/r", None, {"GH_HOST": "work.test"}, ("https://work.test/api/v3", "o/r", "enterprise")),
        ("https://unknown.test/o/r", "github", {}, ("https://unknown.test/api/v3", "o/r", "")),
        ("https://known.test/o/r", "github", {}, ("https://known.test/api/v3", "o/r", "stored")),
        ("http://tea.test:3000/git/o/r.git", "gitea", {}, ("http://tea.test:3000/git/api/v1", "o/r", "gitea")),
        (
            "ssh://git@ssh.tea.test:2222/o/r",
            None,
            {"GITEA_URL": "tea.test/"},
            ("https://tea.test/api/v1", "o/r", "gitea"),
        ),
        ("/srv/x.git", None, {"GITHUB_API_URL": "http://a.test", "GH_REPO": "o/r"}, ("http://a.test", "o/r", "public")),
    ],
)
def test_the_remote_and_the_variables_name_the_server_and_its_token(located, url, kind, variables, expected):
    assert located(url, kind, **variables) == expected


@pytest.mark.parametrize("url", ["git@github.com:o/r", "https://other.test/o/r"])
def test_giteas_token_is_not_for_another_servers_repository(located, url):
    with pytest.raises(ForgeTrouble, match="Set GITEA_URL"):
        located(url, "gitea", GITEA_URL="https://tea.test")
