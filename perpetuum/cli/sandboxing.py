"""What a start with --sandbox checks, and what its banner says."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import cast

from perpetuum.cli.context import Context
from perpetuum.core.contract import Settings
from perpetuum.core.errors import Refused
from perpetuum.core.options import ALLOWANCES
from perpetuum.hosts.base import Agent
from perpetuum.ratchet.commit import COMMIT_HOOKS
from perpetuum.ratchet.git import Git
from perpetuum.system.files import listing
from perpetuum.system.installation import PACKAGE

RED_INSIDE = "If that check passes outside the sandbox, it lacks something there: see docs/sandbox.md."


def allowances(context: Context, values: Mapping[str, object], base: Path) -> dict[str, object]:
    """Those of `values` that open the sandbox, as hosts and whole paths. A relative path starts at `base`."""
    if not any(map(values.get, ALLOWANCES)):
        return {}
    from perpetuum.execution.sandbox.allowances import domains, writable_paths

    git_dirs = (context.place.common_dir, context.place.root / ".git")
    hosts, paths = (cast(tuple[str, ...], values.get(key) or ()) for key in ALLOWANCES)
    tidied = {"allow_domain": domains(hosts), "allow_write": writable_paths(paths, base, git_dirs)}
    return {key: value for key, value in tidied.items() if key in values}


def require_confinable(settings: Settings, worker: Agent | None) -> None:
    if worker is None:
        raise Refused("--sandbox cannot confine a session. Pause the loop, then type: perpetuum run --sandbox")
    worker.require_confinable(settings.allow, settings.host_arg)
    for path in settings.allow_write:
        if settings.hidden and Path(path).is_relative_to(settings.hidden):
            raise Refused(f"--allow-write {path} lies in --hidden, which the sandbox never opens. Leave it out.")


def require_plain_names(settings: Settings, root: Path) -> None:
    """A sandbox would take such a name for a pattern, and hide nothing."""
    paths = (root, Path.home(), settings.hidden, *settings.allow_write) if settings.sandbox else ()
    if odd := next((path for path in paths if path and set(str(path)) & set("*?[]")), None):
        raise Refused(f"--sandbox cannot work with {odd}, whose path has one of * ? [ ] in it. Rename that folder.")


def require_sandbox(agents: list[Agent]) -> None:
    from perpetuum.execution.sandbox.probe import sandbox_problem

    hosts = {agent.name: agent for agent in agents}.values()
    if problem := sandbox_problem() or next(filter(None, (agent.sandbox_problem() for agent in hosts)), None):
        raise Refused(f"The sandbox cannot start, so nothing was run. {problem}")


def banner_lines(settings: Settings, root: Path) -> Iterator[str]:
    if not settings.sandbox:
        return
    places = ", ".join(("the checkout (not .git)", "a temporary folder", "package caches", *settings.allow_write))
    yield f"The agent's commands and the checks are confined. They can write to: {places}."
    yield f"They can reach: {', '.join(('loopback', *settings.allow_domain))}. The usual credential files are hidden."
    if any(map(Git(root).hooks, (*COMMIT_HOOKS, "post-commit"))):
        yield "Warning: your commit hooks run outside it, and may run code that the agent wrote."
    folders = (PACKAGE, *(Path(each).resolve() for each in os.get_exec_path()))
    if inside := [] if settings.worktree else [str(each) for each in folders if each.is_relative_to(root)]:
        yield f"Warning: the agent can write to {listing(inside)}, from where programs run outside it. Use --worktree."
