"""Reads a shell line as the simple commands that it would run, without running anything."""

import codecs
import os
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from perpetuum.consent.wrappers import Script, ShellCommand, output_of, unwrap

MAX_STEPS = 200_000
MAX_WORD = 100_000
PARSER = Parser(Language(tree_sitter_bash.language()))
SUBSTITUTIONS = ("command_substitution", "process_substitution")
BRACES = re.compile(r"([^{]*)\{([^{}\s,]*,[^{}\s]*)\}(.*)")
NOT_WORDS = ("variable_assignment", "file_redirect", "herestring_redirect", "heredoc_redirect", "subshell", "comment")


class TooIntricate(Exception):
    """The line expands to more than is worth following."""


@dataclass
class Scope:
    cwd: Path
    variables: dict[str, str] = field(default_factory=dict)
    pushed: tuple[Path, ...] = ()

    def fork(self) -> "Scope":
        return replace(self, variables=dict(self.variables))

    def move(self, command: ShellCommand) -> None:
        """Follows `cd`, `pushd` or `popd`. A folder from before this line is not known, and stays a variable."""
        target = (command.operands or [self.variables["HOME"]])[0]
        if command.program == "popd" or (command.program == "pushd" and not command.operands):
            target, self.pushed = str(self.pushed[-1]) if self.pushed else "$DIRSTACK", self.pushed[:-1]
        elif command.words[-1] == "-":
            target = self.variables.get("OLDPWD", "$OLDPWD")
        if command.program == "pushd":
            self.pushed += (self.cwd,)
        self.variables["OLDPWD"], self.cwd = str(self.cwd), Path(os.path.normpath(self.cwd / target))


def commands_in(script: str, cwd: Path) -> list[ShellCommand]:
    """What cannot be known without running it, such as `$name`, stays in its word as written."""
    reader = Reader()
    reader.read(script, Scope(cwd, {"HOME": str(Path.home()), "TMPDIR": tempfile.gettempdir()}))
    return reader.found


class Reader:
    def __init__(self) -> None:
        self.found: list[ShellCommand] = []
        self.steps = 0

    def read(self, script: str, scope: Scope) -> None:
        root = PARSER.parse(script.encode(errors="replace")).root_node
        self.visit(root, scope)
        if root.has_error:
            # The grammar lacks some valid shell. There, take every piece for a command rather than miss one.
            for piece in re.split(r"[;&|\n()`]", re.sub(r"[\"'\\]", "", script)):
                self.run(ShellCommand(piece.split(), scope.cwd), scope.fork(), nested=False)

    def visit(self, node: Node, scope: Scope, stdin: str | None = None, extra: tuple[Node, ...] = ()) -> str | None:
        """Follow one node, and return what it prints if that is plain to see. `extra` ends its last command."""
        self.steps += 1
        if self.steps > MAX_STEPS:
            raise TooIntricate
        match node.type:
            case "command":
                return self.command(node, scope, stdin, extra)
            case "redirected_statement":
                return self.redirected(node, scope, stdin)
            case "for_statement":
                self.loop(node, scope)
                return None
            case "variable_assignment" if value := node.child_by_field_name("value"):
                scope.variables[text_of(node.children[0])] = self.word(value, scope)
                return None
            case "subshell" | "command_substitution" | "process_substitution":
                scope = scope.fork()
        printed = None
        children = node.named_children
        for child in children:
            printed = self.visit(child, scope, stdin, extra if child is children[-1] else ())
            if node.type == "pipeline":
                stdin = printed
        return printed

    def command(self, node: Node, scope: Scope, stdin: str | None, extra: tuple[Node, ...]) -> str | None:
        for child in node.named_children:
            if child.type == "herestring_redirect":
                stdin = self.word(child.named_children[-1], scope)
            elif child.type in NOT_WORDS:
                self.visit(child, scope)
        parts = [child for child in node.named_children if child.type not in NOT_WORDS]
        words: list[str] = []
        for gap, part in with_gaps(node, parts + list(extra)):
            # The grammar sometimes runs one line into the next, and splits a word at a continued line.
            if "\n" in gap.replace("\\\n", "") or text_of(part).startswith("\n"):
                self.run(ShellCommand(words, scope.cwd, stdin), scope)
                words, stdin = [], None
            more = self.words(part, scope)
            if gap == "\\\n" and words and more:
                words[-1] += more.pop(0)
            words += more
        return self.run(ShellCommand(words, scope.cwd, stdin), scope)

    def redirected(self, node: Node, scope: Scope, stdin: str | None) -> str | None:
        """The grammar files later arguments under a redirect, and the rest of the line under a here-document."""
        extra: list[Node] = []
        after: list[Node] = []
        body = node.child_by_field_name("body")
        for redirect in (child for child in node.named_children if child != body):
            if redirect.type == "heredoc_redirect":
                stdin = self.here_document(redirect, scope)
                extra += redirect.children_by_field_name("argument")
                after += [child for child in redirect.named_children if not child.type.startswith("heredoc_")]
            elif redirect.type == "herestring_redirect":
                stdin = self.word(redirect.named_children[-1], scope)
            else:
                extra += redirect.children_by_field_name("destination")[1:]
                after.append(redirect)
        printed = self.visit(body, scope, stdin, tuple(extra)) if body else None
        for rest in after:
            self.visit(rest, scope, printed)
        return printed

    def here_document(self, node: Node, scope: Scope) -> str:
        parts = {child.type: text_of(child) for child in node.named_children}
        body = parts.get("heredoc_body", "")
        if not re.search(r"[\"'\\]", parts.get("heredoc_start", "")) and re.search(r"\$\(|`", body):
            # The grammar misses some substitutions here, but none between double quotes.
            self.visit(PARSER.parse(b': "%s"' % body.replace('"', "'").encode()).root_node, scope)
        return body

    def loop(self, node: Node, scope: Scope) -> None:
        name, body = node.child_by_field_name("variable"), node.child_by_field_name("body")
        values = [word for value in node.children_by_field_name("value") for word in self.words(value, scope)]
        if name and body:
            for value in values or ["$@"]:
                scope.variables[text_of(name)] = value
                self.visit(body, scope)

    def words(self, node: Node, scope: Scope) -> list[str]:
        if node.type == "command_name":
            node = node.children[0]
        word = self.word(node, scope)
        if node.type in ("simple_expansion", "expansion", "command_substitution") and word != text_of(node):
            return word.split()
        if node.type == "concatenation" and (braces := BRACES.fullmatch(word)):
            return [braces[1] + choice + braces[3] for choice in braces[2].split(",")]
        return [word]

    def word(self, node: Node, scope: Scope) -> str:
        text = text_of(node)
        match node.type:
            case "word":
                text = re.sub(r"^~(?=/|$)", lambda _: scope.variables["HOME"], text.lstrip("\n"))
                return re.sub(r"\\(.)", r"\1", text)
            case "raw_string":
                return text[1:-1]
            case "ansi_c_string":
                return codecs.decode(text[2:-1].encode(), "unicode_escape", "replace")
            case "string_content":
                return re.sub(r'\\(?:\n|([$`"\\]))', r"\1", text)
            case "string" | "concatenation":
                parts = node.children[1:-1] if node.type == "string" else node.children
                joined = "".join(gap + self.word(part, scope) for gap, part in with_gaps(node, parts))
                if len(joined) > len(text) + MAX_WORD:
                    raise TooIntricate
                return joined
            case "simple_expansion" | "expansion" if name := re.fullmatch(r"(\s*)\$\{?(\w+)(?::?[-?].*)?\}?", text):
                return name[1] + (str(scope.cwd) if name[2] == "PWD" else scope.variables.get(name[2], text.lstrip()))
        printed = self.visit(node, scope)
        return printed.rstrip("\n") if printed and node.type in SUBSTITUTIONS else text

    def run(self, command: ShellCommand, scope: Scope, nested: bool = True) -> str | None:
        for inner in unwrap(command):
            if isinstance(inner, Script):
                if nested:
                    self.read(inner.text, replace(scope.fork(), cwd=inner.cwd))
            elif inner.program in ("cd", "pushd", "popd"):
                scope.move(inner)
            else:
                self.found.append(inner)
        return output_of(command)


def text_of(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def with_gaps(parent: Node, parts: list[Node]) -> Iterator[tuple[str, Node]]:
    """Each part with the white space before it. Parts from outside `parent` count as one space apart."""
    source, start = parent.text or b"", parent.start_byte
    end = parts[0].start_byte if parts else 0
    for part in parts:
        gap = source[end - start : part.start_byte - start].decode(errors="replace")
        yield (gap if part.end_byte <= parent.end_byte else " "), part
        end = part.end_byte
