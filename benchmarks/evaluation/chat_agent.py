"""Makes an agent of a chat model behind an OpenAI-compatible endpoint on this machine.

It shows the model the Python files of the current folder and the brief from stdin, writes the files that the reply
gives in full, and prints the reply unchanged. It asks once, and runs nothing.
"""

import json
import os
import re
import sys
from collections.abc import Mapping
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import click

LOOPBACK = ("127.0.0.1", "::1", "localhost")
INSTRUCTIONS = (
    "You are a programmer. To change a file, write its name on a line, and then all of its new content in a ```python "
    "block. The block replaces the whole file. Leave out files that you do not change. Do not explain the code. "
    "After the last block, end with the status that you are asked for."
)
BLOCK = re.compile(r"(?P<before>.*?)^```(?P<info>[^\n]*)\n(?P<code>.*?)^```[ \t]*$", re.DOTALL | re.MULTILINE)
FILE_NAME = re.compile(r"[\w./-]*\w\.py\b")
DEFINITION = re.compile(r"^(?:def|class) (\w+)", re.MULTILINE)


def shown_files() -> dict[str, str]:
    """Tests come first: they seldom change, so a server can keep that much of the prompt in its cache."""
    paths = sorted(Path().glob("*.py"), key=lambda path: (not path.name.startswith("test_"), path.name))
    return {path.name: path.read_text(errors="replace") for path in paths}


def edits(reply: str, files: Mapping[str, str]) -> dict[str, str]:
    """The new text of each file. A block that the limit on tokens has cut short is none."""
    named, guessed = dict[str, str](), dict[str, str]()
    for block in BLOCK.finditer(reply):
        code, language = block["code"], re.split(r"[\s:]", block["info"].strip())[0].lower()
        if language in ("python", "py") or DEFINITION.search(code):
            if name := _named(block):
                named[name] = code
            elif name := _most_alike(code, files):
                guessed[name] = code
    return {name: code for name, code in (guessed | named).items() if Path(name).name == name}


def _named(block: re.Match[str]) -> str | None:
    """Only by a line that holds little else, since a sentence may mention any file."""
    first, above = block["code"].partition("\n")[0], block["before"].strip().rpartition("\n")[2]
    for line in (block["info"], first if first.startswith("#") else "", above):
        if (found := FILE_NAME.search(line)) and len(re.findall(r"\w+", line.replace(found[0], ""))) <= 1:
            return found[0].removeprefix("./")
    return None


def _most_alike(code: str, files: Mapping[str, str]) -> str | None:
    """Small models leave the name out. Then the block is for the source file that defines most of the same names.

    They also quote the tests to show how to try their code, so a test file changes only by name.
    """
    defined = set(DEFINITION.findall(code))
    sources = [name for name in files if not name.startswith("test_")]
    shared = {name: len(defined & set(DEFINITION.findall(files[name]))) for name in sources}
    if any(shared.values()):
        return max(shared, key=shared.__getitem__)
    is_source = defined and not any(name.startswith("test_") for name in defined)
    return sources[0] if is_source and len(sources) == 1 else None


def ask(url: str, request: dict[str, Any]) -> dict[str, Any]:
    """http.client heeds no proxy and follows no redirect, so the files stay on this machine."""
    address = urlsplit(url)
    if address.scheme != "http" or address.hostname not in LOOPBACK:
        raise click.UsageError("The URL has to be on this machine, such as http://127.0.0.1:8000/v1.")
    try:
        with closing(HTTPConnection(address.netloc)) as connection:
            path = f"{address.path.rstrip('/')}/chat/completions"
            connection.request("POST", path, json.dumps(request), {"Content-Type": "application/json"})
            response = connection.getresponse()
            body = response.read().decode(errors="replace")
    except (OSError, HTTPException) as error:
        raise click.ClickException(f"{url} does not answer: {error}") from None
    if response.status != 200:
        raise click.ClickException(f"{response.status} {response.reason}: {body[:500]}")
    return dict(json.loads(body))


@click.command(help=__doc__)
@click.argument("url")
@click.option("--model", default="default", help="Its name at the endpoint.")
@click.option("--temperature", default=0.2, show_default=True)
@click.option("--top-p", default=0.9, show_default=True)
@click.option("--max-tokens", default=600, show_default=True, help="For the reply.")
def main(url: str, **settings: str | float) -> None:
    files = shown_files()
    listing = "".join(f"{name}\n```python\n{text.rstrip()}\n```\n\n" for name, text in files.items())
    messages = [{"role": "system", "content": INSTRUCTIONS}, {"role": "user", "content": listing + sys.stdin.read()}]
    answer = ask(url, {"messages": messages, **settings})
    choice = answer["choices"][0]
    reply = choice["message"]["content"] or ""
    print(f"Finish reason: {choice.get('finish_reason')}. Usage: {answer.get('usage')}", file=sys.stderr)
    if os.environ.get("PERPETUUM_ROLE", "worker") == "worker":
        # A model may stop of its own accord without closing its last block.
        closing = "\n```" if choice.get("finish_reason") == "stop" else ""
        for name, text in edits(reply + closing, files).items():
            Path(name).write_text(text)
            print(f"Wrote {name}", file=sys.stderr)
    print(reply)


if __name__ == "__main__":
    main()
