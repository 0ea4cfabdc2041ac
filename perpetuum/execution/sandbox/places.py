"""The usual homes of credentials, and of package caches."""

import os
import re
import shutil
import sys
from contextlib import suppress
from pathlib import Path

from perpetuum.system.files import read_tail

CREDENTIALS = (
    *("~/.ssh", "~/.gnupg", "~/.netrc", "~/.pgpass", "~/.password-store", "~/.vault-token", "$XDG_CONFIG_HOME/op"),
    *("~/.git-credentials", "$XDG_CONFIG_HOME/git/credentials", "$XDG_CONFIG_HOME/gh", "$XDG_CONFIG_HOME/glab-cli"),
    *(
        "~/.aws",
        "~/.azure",
        "$XDG_CONFIG_HOME/gcloud",
        "~/.kube",
        "~/.docker/config.json",
        "~/.terraform.d/credentials.tfrc.json",
    ),
    *("~/.pypirc", "~/.gem/credentials", "$CARGO_HOME/credentials", "$CARGO_HOME/credentials.toml"),
    *("$XDG_CONFIG_HOME/pypoetry/auth.toml", "$XDG_DATA_HOME/uv/credentials", "$XDG_CACHE_HOME/huggingface/token"),
    *("$CLAUDE_CONFIG_DIR/.credentials.json", "~/.claude.json", "$CODEX_HOME/auth.json"),
    *("$XDG_DATA_HOME/keyrings", "~/Library/Keychains", "~/.mozilla", "$XDG_CONFIG_HOME/google-chrome"),
)
MAY_HOLD_A_LOGIN = ("~/.npmrc", "~/.yarnrc.yml", "~/.m2/settings.xml")
"""These also name the owner's mirror, so one without a login stays readable."""
LOGIN = re.compile(r"_auth|_password|npmAuth|<password>")
CACHES = {
    "pip": ("$PIP_CACHE_DIR",),
    "uv": ("$UV_CACHE_DIR",),
    "poetry": ("$POETRY_CACHE_DIR",),
    "npm": ("$npm_config_cache",),
    "pnpm": ("$npm_config_store_dir", "$CACHES/pnpm"),
    "yarn": ("$YARN_CACHE_FOLDER", "~/.yarn/berry"),
    "corepack": ("$COREPACK_HOME",),
    "bun": ("~/.bun/install/cache",),
    "go": ("$GOCACHE", "$GOMODCACHE", "$GOPATH/pkg/sumdb"),
    "golangci-lint": ("$CACHES/golangci-lint",),
    "cargo": ("$CARGO_HOME/registry", "$CARGO_HOME/git"),
    "mvn": ("~/.m2/repository",),
    "gradle": ("~/.gradle/caches",),
    "ccache": ("$CACHES/ccache",),
}
"""By the program that uses them. pre-commit's is left out, because commit hooks run from it."""
DEFAULTS = {
    "XDG_CONFIG_HOME": "~/.config",
    "XDG_DATA_HOME": "~/.local/share",
    "XDG_CACHE_HOME": "~/.cache",
    "XDG_STATE_HOME": "~/.local/state",
    "CACHES": "~/Library/Caches" if sys.platform == "darwin" else "$XDG_CACHE_HOME",
    "CLAUDE_CONFIG_DIR": "~/.claude",
    "CODEX_HOME": "~/.codex",
    "CARGO_HOME": "~/.cargo",
    "PIP_CACHE_DIR": "$CACHES/pip",
    "UV_CACHE_DIR": "$XDG_CACHE_HOME/uv",
    "POETRY_CACHE_DIR": "$CACHES/pypoetry",
    "npm_config_cache": "~/.npm",
    "npm_config_store_dir": "$PNPM_HOME/store",
    "PNPM_HOME": "~/Library/pnpm" if sys.platform == "darwin" else "$XDG_DATA_HOME/pnpm",
    "YARN_CACHE_FOLDER": "$CACHES/yarn",
    "COREPACK_HOME": "$XDG_CACHE_HOME/node/corepack",
    "GOCACHE": "$CACHES/go-build",
    "GOMODCACHE": "$GOPATH/pkg/mod",
    "GOPATH": "~/go",
}


def credentials() -> list[Path]:
    with_login = (file for file in map(place, MAY_HOLD_A_LOGIN) if _has_login(file))
    return [*map(place, CREDENTIALS), *with_login]


def package_caches() -> list[Path]:
    """Of the programs on PATH. A missing one is made, which a command could not do from inside."""
    folders = [place(each) for program, caches in CACHES.items() if shutil.which(program) for each in caches]
    for folder in (folders := [each for each in folders if each.is_absolute() and not holds_home(each)]):
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
    return folders


def cache_variables(checkout: Path) -> dict[str, str]:
    """pnpm cannot link from its store inside a sandbox. Below the top folder, it would start one in the checkout."""
    nested = any(any(checkout.glob(f"{depth}pnpm-lock.yaml")) for depth in ("*/", "*/*/"))
    names = ("npm_config_store_dir", "pnpm_config_store_dir") if nested else ()
    return dict.fromkeys(names, str(place("$npm_config_store_dir")))


def holds_home(path: Path) -> bool:
    return Path.home().resolve().is_relative_to(path.resolve())


def place(text: str) -> Path:
    """`text` may begin with a variable, which has its usual value where it is not set."""
    first, _, rest = text.partition("/")
    if not first.startswith("$"):
        return Path(text).expanduser()
    name = first[1:]
    given = "" if name == "CACHES" else (os.environ.get(name) or os.environ.get(name.upper(), ""))
    return (Path(given.split(os.pathsep)[0]).expanduser() if given else place(DEFAULTS[name])) / rest


def _has_login(file: Path) -> bool:
    with suppress(OSError):
        return bool(LOGIN.search(read_tail(file, 1024**2)))
    return False
