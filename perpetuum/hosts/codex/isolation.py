"""Keeps from a judge what a worker could have left for Codex to load. The owner's provider, model and login stay."""

import json

from perpetuum.execution.process import environment
from perpetuum.hosts.base import Call
from perpetuum.hosts.codex.server import ask
from perpetuum.hosts.rows import part
from perpetuum.hosts.watchdog import environment_changes

# The owner's own hooks, servers and `notify` go too, as they may run the project's scripts.
FEATURES_OFF = ("plugins", "hooks", "memories", "apps")
SETTINGS = ("project_doc_max_bytes=0", "skills.include_instructions=false", "notify=[]")


def isolation_flags(call: Call) -> list[str] | None:
    """None if Codex does not say which servers and skills it has: only one by one can they be turned off."""
    cwd = call.cwd.resolve()
    # Codex reads `.codex` in every folder from the project's root down, unless that folder is untrusted.
    untrusted = ",".join(f'{_quoted(folder)}={{trust_level="untrusted"}}' for folder in (cwd, *cwd.parents))
    flags = [f"--disable={feature}" for feature in FEATURES_OFF]
    flags += [f"--config={setting}" for setting in (*SETTINGS, f"projects={{{untrusted}}}")]
    env = environment(environment_changes(call))
    answers = ask({"config/read": {"cwd": str(cwd)}, "skills/list": {}}, *flags, cwd=cwd, env=env)
    config, listed = part(answers["config/read"], "result", "config"), part(answers["skills/list"], "result")
    if not config or "data" not in listed:
        return None
    servers = ",".join(f"{_quoted(name)}={{enabled=false}}" for name in part(config, "mcp_servers"))
    # Even an unlisted skill of an untrusted project is loaded once the brief has its `$name`, as a diff may.
    paths = [skill["path"] for folder in listed["data"] for skill in folder["skills"]]
    skills = ",".join(f"{{path={_quoted(path)},enabled=false}}" for path in paths)
    return [*flags, f"--config=mcp_servers={{{servers}}}", f"--config=skills.config=[{skills}]"]


def _quoted(value: object) -> str:
    """A JSON string is a TOML string too, but for the one character that only TOML has to escape."""
    return json.dumps(str(value), ensure_ascii=False).replace("\x7f", r"\u007f")
