"""Holds Codex to a loop's bounds, with a permission profile for its own sandbox."""

import os
import re
import shlex
from pathlib import Path

from perpetuum.core.errors import Refused
from perpetuum.core.text import one_line
from perpetuum.execution import posix
from perpetuum.execution.base import Command
from perpetuum.execution.local import LocalExecutor
from perpetuum.execution.sandbox.bounds import ALWAYS_OPEN, Bounds, Scratch, scratch
from perpetuum.execution.sandbox.loopback import relay_line
from perpetuum.hosts.codex.toml import inline
from perpetuum.system.files import read_tail

PROFILE = "perpetuum"
HARMLESS_FLAGS = ("-m", "--model", "--oss", "--local-provider", "--color", "-c", "--config")
HARMLESS_SETTING = re.compile(r"\s*(model(?!_instructions)[\w.]*|service_tier|personality)\s*=")
PROBE_SECONDS = 60
CONFINED = '! grep -qs . secret && test -n "$CODEX_NETWORK_PROXY_ACTIVE"'


def require_confinable(allow: tuple[str, ...], host_args: tuple[str, ...]) -> None:
    if value := next((each for each in allow if each == "network" or each.startswith(("/", "~/"))), None):
        instead = "--allow-domain HOST" if value == "network" else f"--allow-write {value}"
        raise Refused(f"--allow {value} contradicts --sandbox. Use {instead}.")
    for before, argument in zip(("", *host_args), host_args, strict=False):
        flag, _, value = argument.partition("=")
        setting = argument if before in ("-c", "--config") else value if flag in ("-c", "--config") else ""
        if not HARMLESS_SETTING.match(setting) if setting else flag.startswith("-") and flag not in HARMLESS_FLAGS:
            raise Refused(f"--host-arg {argument} could open the sandbox. Leave it out, or leave out --sandbox.")


def sandbox_problem() -> str | None:
    """A Codex that knew no profiles would ignore ours, and work as its own settings say."""
    with scratch() as folders:
        secret, output = folders.temporary / "secret", folders.private / "output"
        secret.write_text("secret")
        profile = profile_flags(Bounds(folders.temporary, unreadable=(secret,)), folders, read_only=False)
        line = ["codex", "sandbox", f"--permission-profile={PROFILE}", *profile, "--", *posix.shell(CONFINED)]
        env = {"CODEX_HOME": str(folders.private)}
        if LocalExecutor().run(Command(line, folders.temporary, output, PROBE_SECONDS, env=env)).ok:
            return None
        cause = one_line(read_tail(output, 250), 250) or "it hides no file, or filters no host."
        return f"Codex's sandbox failed: {cause} Run: npm install -g @openai/codex"


def profile_flags(bounds: Bounds, folders: Scratch, *, read_only: bool) -> list[str]:
    """A profile that is chosen on the command line overrules `sandbox_mode` in any file."""
    writable = () if read_only else (bounds.checkout, folders.temporary, *bounds.writable)
    access = {"write": writable, "read": bounds.read_only, "deny": bounds.unreadable}
    files = {":root": "read"} | {str(path): kind for kind, paths in access.items() for path in paths}
    domains = dict.fromkeys((*ALWAYS_OPEN, *bounds.domains), "allow")
    network = {"enabled": not read_only, "allow_local_binding": True, "domains": domains}
    settings = {
        "default_permissions": PROFILE,
        f"permissions.{PROFILE}": {"filesystem": files, "network": network},
        "features.network_proxy": True,
        "approval_policy": "never",
        "web_search": "disabled",
        **{f"shell_environment_policy.set.{name}": str(path) for name, path in _shell_variables(folders).items()},
    }
    return [f"--config={key}={inline(value)}" for key, value in settings.items()]


def _shell_variables(folders: Scratch) -> dict[str, Path]:
    """bash and zsh each read a file before a command, if a variable names it. The owner's own follows ours."""
    bash, zsh, relay = folders.private / "relay.sh", folders.private / ".zshenv", relay_line()
    for file, name, owners in ((bash, "BASH_ENV", '"${BASH_ENV-}"'), (zsh, "ZDOTDIR", '"${ZDOTDIR:-$HOME}/.zshenv"')):
        restore = f"{name}={shlex.quote(os.environ[name])}" if name in os.environ else f"unset {name}"
        file.write_bytes(os.fsencode(f"{relay}\n{restore}\nif [ -f {owners} ]; then . {owners}; fi\n"))
    return {"BASH_ENV": bash, "ZDOTDIR": folders.private, "TMPDIR": folders.temporary}
