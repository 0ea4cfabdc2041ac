"""Codex: its version, the plugin, the trust in its hooks and its rivals."""

import os
import tomllib
from collections.abc import Iterator
from pathlib import Path

from perpetuum.doctor.findings import Finding, fault, note, ok, version_of
from perpetuum.doctor.plugins import ask, is_our_plugin, not_installed, rival, scratch_home
from perpetuum.hosts.codex.guard import list_hooks, takes_guard
from perpetuum.hosts.rows import Row, part

NAME = "Codex"
TESTED = "0.177.3"
PACKAGE = "@openai/codex"
INSTALL = "In a clone, run: codex plugin marketplace add ./ && codex plugin add perpetuum@perpetuum"
COPIED = ("config.toml", ".hook-trust", "plugins/cache")


def examine(root: Path, typed_here: bool) -> Iterator[Finding]:
    home = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")
    with scratch_home("CODEX_HOME", home, *COPIED) as env:
        yield version_of(NAME, ask(["codex", "--version"], root, env), TESTED, f"Run: npm install -g {PACKAGE}")
        features = [line.split() for line in ask(["codex", "features", "list"], root, env).splitlines()]
        answer, guarded = list_hooks(cwd=root, env=env), takes_guard(env)
    if "result" not in answer:
        raise OSError(f"`codex app-server` does not list its hooks. {part(answer, 'error').get('message', '')}")
    hooks = [hook for folder in answer["result"]["data"] for hook in folder["hooks"] if hook.get("pluginId")]
    ours = [hook for hook in hooks if is_our_plugin(hook["pluginId"])]
    off = {words[0] for words in features if words[-1:] == ["false"]}
    yield _our_state(home / "config.toml", ours, off)
    if not guarded and "hooks" not in off:
        yield note(
            f"This {NAME} does not take a hook through --config, so `run` cannot enforce consent.",
            f"Run: npm install -g {PACKAGE}@{TESTED}",
        )
    stopping = {hook["pluginId"] for hook in hooks if hook["eventName"] == "stop" and hook["enabled"]}
    for name in sorted(name for name in stopping if not is_our_plugin(name)):
        yield rival(NAME, name, f"Turn it off in /plugins, or run: codex plugin remove {name}")


def _our_state(config: Path, hooks: list[Row], off: set[str]) -> Finding:
    settings = tomllib.loads(config.read_text(encoding="utf-8-sig")) if config.exists() else {}
    entries = {name: entry for name, entry in part(settings, "plugins").items() if is_our_plugin(name)}
    if not entries and not hooks:
        return not_installed(NAME, INSTALL)
    if features := sorted(off & {"hooks", "plugins"}):
        return fault(f"{NAME} has its {features[0]} turned off.", f"Run: codex features enable {features[0]}")
    if not hooks:
        name = min(entries)
        if not entries[name].get("enabled", True):
            return fault(
                f"The plugin is disabled in {NAME}.", f'Set enabled = true under [plugins."{name}"] in {config}'
            )
        return fault(f"{NAME} loads none of the plugin's hooks.", f"Install it again: codex plugin add {name}")
    if disabled := [hook["eventName"] for hook in hooks if not hook["enabled"]]:
        return fault(
            f"These hooks are off in {NAME}: {', '.join(disabled)}.", "Open `codex` and turn them on in /hooks."
        )
    if untrusted := {hook["trustStatus"] for hook in hooks} - {"trusted", "managed"}:
        how = "have changed since you trusted them" if "modified" in untrusted else "are not trusted yet"
        return fault(f"The plugin's hooks {how}, so {NAME} skips them.", "Open `codex` and trust them when it asks.")
    return ok(f"the plugin and its hooks are enabled and trusted in {NAME}")
