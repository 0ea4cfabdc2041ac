"""What the git remote says of a repository's place on a forge."""

import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from perpetuum.forges.programs import answer_of

REMOTE = "origin"
_SCP = re.compile(r"(?:[^@/]+@)?(?P<host>\[[^]/]+]|[^:/]+):(?!//)(?P<path>.*)")
_USUAL_PORTS = {"http": 80, "https": 443}


class Remote(NamedTuple):
    host: str
    """Empty for a folder on this machine."""
    site: str
    """Scheme, host and port, if it is reached over HTTP."""
    path: tuple[str, ...]

    @property
    def repository(self) -> str:
        return "/".join(self.path[-2:]) if len(self.path) > 1 else ""

    @property
    def server(self) -> str:
        """The likely address of its web pages. Over HTTP that may have a sub-path."""
        return "/".join((self.site, *self.path[:-2])) if self.site else f"https://{self.host}"


def site_of(url: str) -> str:
    """What has to be the same for two addresses to be one server's. Empty unless it is an HTTP address."""
    try:
        parts = urlsplit(url)
        host, port = parts.hostname, parts.port
    except ValueError:
        return ""
    if parts.scheme not in _USUAL_PORTS or not host:
        return ""
    host = f"[{host}]" if ":" in host else host
    return f"{parts.scheme}://{host}" + ("" if port in (None, _USUAL_PORTS[parts.scheme]) else f":{port}")


def host_of(url: str) -> str:
    try:
        return urlsplit(url if "://" in url else f"//{url}").hostname or ""
    except ValueError:
        return ""


def parse_remote(url: str) -> Remote:
    """A name and password in it are dropped."""
    if scp := _SCP.fullmatch(url):
        host, path = host_of(scp["host"]), scp["path"]
    elif "://" in url:
        host, path = host_of(url), unquote(url.split("://", 1)[1].partition("/")[2])
    else:
        host, path = "", url
    parts = path.rstrip("/").removesuffix(".git").split("/")
    return Remote(host, site_of(url), tuple(part for part in parts if part not in ("", ".", "..")))


def read_remote(root: Path) -> list[Remote]:
    """After `insteadOf`, then as written: either may be the forge, and the other a short form or a mirror."""
    questions = (("remote", "get-url", REMOTE), ("config", "--get", f"remote.{REMOTE}.url"))
    urls = dict.fromkeys(answer_of("git", *question, cwd=root, without=["GIT_DIR"]) for question in questions)
    remotes = [_behind_alias(parse_remote(url), root) for url in urls if url]
    return sorted(remotes, key=lambda remote: not remote.host)


def _behind_alias(remote: Remote, root: Path) -> Remote:
    if remote.site or not re.fullmatch(r"\w[\w.-]*", remote.host):
        return remote
    if remote.host != "github.com":
        named = re.search(r"^hostname (\S+)$", answer_of("ssh", "-G", remote.host, cwd=root), re.MULTILINE)
        remote = remote._replace(host=named[1]) if named else remote
    return remote._replace(host="github.com") if remote.host == "ssh.github.com" else remote
