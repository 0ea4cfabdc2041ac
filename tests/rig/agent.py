"""The start of each scripted agent. `Project.agent` appends what the test's own agent does."""

import json
import os
import re
import sys
from pathlib import Path

role, brief, outside = os.environ["PERPETUUM_ROLE"], sys.stdin.read(), Path(__file__).parent
with (outside / "turns.jsonl").open("a") as log:
    print(json.dumps({"role": role, "brief": brief, "pid": os.getpid()}), file=log)


def found(pattern):
    match = re.search(pattern, brief)
    return match[1] if match else ""


def first_time(name):
    mark = outside / name
    return not mark.exists() and not mark.touch()


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def prove(text):
    write(found(r"(\S+/proof\.md)"), text)


def answer(**fields):
    print(f"Here it is.\n```json\n{json.dumps(fields)}\n```")
    sys.exit()


def report(status, summary, question="", **fields):
    print(json.dumps(fields) if fields else "")
    print(f"---PERPETUUM_STATUS---\nSTATUS: {status}\nSUMMARY: {summary}\nQUESTION: {question}")
    print("---END_PERPETUUM_STATUS---")
    sys.exit()


if brief.startswith(("You judge one change", "An agent claims")):
    answer(verdict="accept", reason="It is sound.")
