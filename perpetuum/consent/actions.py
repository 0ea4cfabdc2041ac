"""Finds what needs the owner's consent in a tool call. A seat belt, not a sandbox: it does not look inside scripts."""

import json
import re
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Literal, cast

from perpetuum.consent import rules
from perpetuum.consent.merging import reaches_others
from perpetuum.consent.removal import checkout_around, destroys
from perpetuum.consent.wrappers import ShellCommand

Kind = Literal["push", "publish", "deploy", "merge", "destructive", "tracker", "control"]

MAX_COMMAND_LENGTH = 1_000_000
DATA_LOSS = re.compile(r"\b(drop\s+(database|schema|table)|truncate\s+\w|dropDatabase)", re.IGNORECASE)


@dataclass(frozen=True)
class Action:
    kind: Kind
    text: str
    """The simple command, normalised."""
    folder: Path | None = None
    """Where it runs. An MCP tool has none."""


def risky_actions(
    tool: str, tool_input: Mapping[str, Any], cwd: Path | None = None, project: Path | None = None
) -> list[Action]:
    """`cwd` is where the call runs, and `project` a folder of the loop's checkout. Both default to our own."""
    if tool.startswith("mcp__"):
        return _mcp_actions(tool, tool_input)
    if tool not in rules.SHELL_TOOLS:
        return []
    from perpetuum.consent.shell import commands_in

    script = str(tool_input.get("command", ""))
    if len(script) > MAX_COMMAND_LENGTH:
        raise ValueError(f"the command is longer than {MAX_COMMAND_LENGTH:,} characters")
    cwd = cwd or Path.cwd()
    checkout = checkout_around(project or cwd)
    found = list(commands_in(script, cwd / (tool_input.get("workdir") or "")))
    commands = [
        each
        for at, each in enumerate(found)
        if not _fits(rules.LOCAL_MERGE, each) or reaches_others(each, found[:at], checkout)
    ]
    actions = (Action(kind, _text(each), each.cwd) for each in commands if (kind := _kind(each, checkout)))
    return list(dict.fromkeys(actions))


def permitted(action: Action, patterns: Iterable[str]) -> bool:
    """Whether a standing permission covers the action, word for word. An MCP tool's bare name covers any arguments."""
    if action.kind == "control":
        return False
    words = shlex.split(action.text)
    for pattern in patterns:
        try:
            wanted = shlex.split(pattern)
        except ValueError:
            continue
        given = words[:1] if len(wanted) == 1 and wanted[0].startswith("mcp__") else words
        if len(given) == len(wanted) and all(_covers(a, b, action.kind) for a, b in zip(wanted, given, strict=True)):
            return True
    return False


def _covers(pattern: str, word: str, kind: Kind) -> bool:
    """A wildcard never stands for an option, a parent folder, what the shell fills in later, or a refspec's syntax."""
    signs = r"^[-+]|[$`]|\.\./|/\.\." + (r"|[:*{]" if kind == "push" else "")
    if word == pattern:
        return not (kind == "push" and "*" in word)
    return fnmatchcase(word, pattern) and re.findall(signs, word) == re.findall(signs, pattern.replace("*", "x"))


def _text(command: ShellCommand) -> str:
    name = "perpetuum" if command.program == "perpetuum" else command.words[0].split("/")[-1]
    statements = [command.stdin.strip()] if command.program in rules.DATABASE_CLIENTS and command.stdin else []
    return shlex.join([name, *command.words[1:], *statements])


def _kind(command: ShellCommand, checkout: Path) -> Kind | None:
    if command.program in rules.REMOVERS:
        return "destructive" if destroys(command, checkout) else None
    if command.program in rules.DATABASE_CLIENTS:
        return "destructive" if DATA_LOSS.search(" ".join([*command.words, command.stdin or ""])) else None
    if command.words[-1] == "--help" and not command.words[-2:][0].startswith("-"):
        return None
    if command.program in rules.API_CLIENTS and command.operands[:1] == ["api"]:
        return _api_kind(command.words)
    fitting = (kind for kind, table in rules.COMMAND_RULES.items() if any(_fits(rule, command) for rule in table))
    return cast(Kind | None, next(fitting, None))


def _fits(rule: str, command: ShellCommand) -> bool:
    programs, *parts = rule.split()
    if command.program not in programs.split("|"):
        return False
    arguments = command.words[1:]
    flags = [part for part in parts if part[0] in "-!"]
    subcommands = [part for part in parts if part not in flags]
    return _begins_with(subcommands, arguments, rules.OPTIONS_WITH_VALUES.get(command.program)) and all(
        _has_flag(flag.lstrip("!"), arguments) != flag.startswith("!") for flag in flags
    )


def _begins_with(subcommands: list[str], arguments: list[str], with_values: tuple[str, ...] | None) -> bool:
    if not subcommands:
        return True
    for index, word in enumerate(arguments):
        before = arguments[index - 1] if index else ""
        if re.match(r"[-+]\D", word) or before in (with_values or ()):
            continue
        named = any(fnmatchcase(word, choice) for choice in subcommands[0].split("|"))
        if named and _begins_with(subcommands[1:], arguments[index + 1 :], with_values):
            return True
        if with_values or not before.startswith("-") or "=" in before:
            break
    return False


def _has_flag(choices: str, arguments: list[str]) -> bool:
    given: set[str] = set()
    for word in arguments:
        name, _, value = word.partition("=")
        if re.fullmatch(r"-[a-zA-Z]+", word):
            given.update(f"-{letter}" for letter in word[1:])
        elif value not in ("false", "none"):
            given.add(name)
    return not given.isdisjoint(choices.split("|"))


def _api_kind(words: list[str]) -> Kind | None:
    """`gh api` sends a POST as soon as it has a field, and GraphQL always does, even to read."""
    line = " ".join(words)
    if "graphql" in words:
        writes = re.search(r"\bmutation\b|query=[@$]| --input\b", line) is not None
    elif method := re.search(r"\0(?:-X|--method)[\0=]?(\w+|\$)", "\0".join(words)):
        writes = method[1].upper() not in ("GET", "HEAD")
    else:
        writes = any(re.match(r"-[fF]|--(field|raw-field|input)\b", word) for word in words)
    if not writes:
        return None
    return "merge" if re.search(r"/merges?\b|mergePullRequest", line) else "tracker"


def _mcp_actions(tool: str, tool_input: Mapping[str, Any]) -> list[Action]:
    server, name = (re.findall(r"[a-z0-9]+", _spaced(part)) for part in tool.rpartition("__")[::2])
    trackers, reads = rules.MCP_TRACKERS.split("|"), rules.MCP_READS.split("|")
    verbs = [word for word in name if word in reads or word in rules.MCP_WRITES.split("|")]
    if verbs and verbs[0] in reads and not {"and", "or"} & set(name):
        return []
    words = {*name, *(word for word in server if word in trackers)}
    for kind, rule in rules.MCP_RULES:
        if all(words.intersection(part.split("|")) for part in rule.split()):
            arguments = [f"{key}={_plain(value)}" for key, value in sorted(tool_input.items())]
            return [Action(cast(Kind, kind), shlex.join([tool, *arguments]))]
    return []


def _spaced(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])(?!Hub|Lab)", " ", name).lower()


def _plain(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, sort_keys=True, ensure_ascii=False)
