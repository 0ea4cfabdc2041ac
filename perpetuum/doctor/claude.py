"""Claude Code: its version, the plugin, its hooks and its rivals."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from perpetuum.doctor.findings import Finding, fault, note, ok, version_of
from perpetuum.doctor.plugins import ask, is_our_plugin, not_installed, rival, scratch_home
from perpetuum.hosts.claude.permissions import ignored_rules
from perpetuum.hosts.rows import Row, parse, part

NAME = "Claude Code"
TESTED = "2.1.358"
PACKAGE = "@anthropic-ai/claude-code"
INSTALL = "In a clone, run: claude plugin marketplace add ./ && claude plugin install perpetuum@perpetuum"
MANAGED = (Path("/etc/claude-code"), Path("/Library/Application Support/ClaudeCode"))


def examine(root: Path, typed_here: bool) -> Iterator[Finding]:
    home = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
    with scratch_home("CLAUDE_CONFIG_DIR", home, "settings.json", "plugins/*.json") as env:
        yield version_of(NAME, ask(["claude", "--version"], root, env), TESTED, "Run: claude update")
        plugins: list[Row] = json.loads(ask(["claude", "plugin", "list", "--json"], root, env))
    ours = [plugin for plugin in plugins if is_our_plugin(plugin["id"])]
    problems = [*_settings_problems(home, root), *([] if typed_here else _plugin_problems(ours))]
    yield from problems or [ok(f"the plugin and its hooks are enabled in {NAME}")]
    if ignored := ignored_rules(root):
        yield note(*ignored)
    for name in sorted({plugin["id"] for plugin in plugins if plugin not in ours and _hooks_stop(plugin)}):
        yield rival(NAME, name, f"Run: claude plugin disable {name}")


def _plugin_problems(ours: list[Row]) -> Iterator[Finding]:
    enabled = {plugin["id"]: plugin for plugin in ours if plugin.get("enabled")}
    if not ours:
        yield not_installed(NAME, INSTALL)
    elif not enabled:
        yield fault(f"The plugin is disabled in {NAME}.", f"Run: claude plugin enable {ours[0]['id']}")
    for name, plugin in enabled.items():
        if errors := plugin.get("errors"):
            yield fault(f"{NAME} cannot load the plugin: {errors[0]}", f"Uninstall {name}, then install it again.")


def _settings_problems(home: Path, root: Path) -> Iterator[Finding]:
    files = [home / "settings.json", root / ".claude/settings.json", root / ".claude/settings.local.json"]
    files += [folder / "managed-settings.json" for folder in MANAGED]
    settings = {file: _read(file) for file in files if file.is_file()}
    for file, values in settings.items():
        if values is None:
            yield fault(f"{file} is not a JSON object, so {NAME} ignores it.", "Correct that file.")
    for key in ("disableAllHooks", "allowManagedHooksOnly"):
        deciding = [(file, values[key]) for file, values in settings.items() if values and key in values][-1:]
        for file, value in deciding:
            if value and (key == "disableAllHooks" or file.parent in MANAGED):
                yield fault(
                    f"Hooks are off in {NAME}: no loop in a session, no consent guard.", f"Remove {key} from {file}"
                )


def _hooks_stop(plugin: Row) -> bool:
    if not plugin.get("enabled"):
        return False
    folder = Path(plugin.get("readFromFolder") or plugin.get("installPath") or "")
    declared = (_read(folder / ".claude-plugin/plugin.json") or {}).get("hooks")
    sources = ["hooks/hooks.json", *(declared if isinstance(declared, list) else [declared])]
    tables = [_read(folder / source) if isinstance(source, str) else source for source in sources]
    return any(table.get("Stop") or part(table, "hooks").get("Stop") for table in tables if isinstance(table, dict))


def _read(file: Path) -> Row | None:
    with suppress(OSError):
        return parse(file.read_bytes().strip() or b"{}")
    return None
