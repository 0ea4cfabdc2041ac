"""The hosts that a project's packages come from, as far as its lock files and the tools' settings name them."""

import os
import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from perpetuum.onboarding.stacks.base import Suggestions

_IN_A_LOCK = r'(?:resolved"?:? "|tarball: |(?:url|registry) = "|source = "\w+\+)(https?://[^\s"]+)'
_SETTINGS = (".npmrc", ".yarnrc", ".yarnrc.yml", "requirements.txt", ".cargo/config.toml")
_IN_SETTINGS = r"(?im)^(?![#;])[^\n]*?(?:registry|registryserver|index-url|index)\W+(?:sparse\+)?(https?://[^\s\"']+)"
_VARIABLES = ("PIP_INDEX_URL", "UV_INDEX_URL", "UV_DEFAULT_INDEX", "npm_config_registry", "GOPROXY")


def registry_hosts(found: Suggestions) -> list[str]:
    files = [*filter(None, map(found.nearest, _SETTINGS))]
    if found.has("package.json"):
        files.append(Path.home() / ".npmrc")
    addresses = [address for lock in found.locks for address in re.findall(_IN_A_LOCK, found.text(lock))]
    addresses += [address for file in files for address in re.findall(_IN_SETTINGS, found.text(file))]
    addresses += [address for name in _VARIABLES for address in re.split("[,|]", os.environ.get(name, ""))]
    hosts = set()
    for address in addresses:
        with suppress(ValueError):
            hosts.add(urlsplit(address).hostname or "")
    return sorted(host for host in hosts if re.fullmatch(r"[\w-]+(?:\.[\w-]+)+", host))
