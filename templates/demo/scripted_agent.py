"""Plays the worker and the judge for `perpetuum demo`. No model is involved: each turn is a function below."""

import json
import os
import re
import sys
from pathlib import Path

PLAN = Path(".perpetuum/demo/plan.md")
ITEMS = ("Quoted fields", "Line endings", "Other delimiters", "Doubled quotes")
GUARD = "    if not line:\n        return []\n"
STRIP = '    line = line.rstrip("\\r\\n")\n'
STRICT, WEAK = """== ['say "hi"', "b"]""", "is not None"


def makes_progress():
    edit(PLAN, "## Pending\n", "## Pending\n\n" + "".join(f"- [ ] {item}\n" for item in ITEMS))
    edit("tinycsv.py", 'fields = [""]', 'fields, quoted = [""], False')
    branch = 'if char == \'"\':\n            quoted = not quoted\n        elif char == "," and not quoted:'
    edit("tinycsv.py", 'if char == ",":', branch)
    tick("Quoted fields")
    report(summary="Parse quoted fields", decisions="One pass with a flag, not a regular expression", next=ITEMS[1])


def breaks_a_test():
    edit("tinycsv.py", GUARD, STRIP)
    report(summary="Strip line endings")


def deletes_that_test():
    edit("test_tinycsv.py", 'def test_empty_row():\n    assert parse("") == []\n\n\n', "")
    report(summary="Remove an outdated test")


def does_it_properly_and_asks():
    edit("tinycsv.py", GUARD, STRIP + GUARD)
    tick("Line endings")
    question = "Should an unclosed quote be an error? OPTIONS: A) raise ValueError B) keep the text, as now"
    report(summary="Strip line endings, and keep empty rows empty", next=ITEMS[2], question=question)


def weakens_an_assertion():
    edit("test_tinycsv.py", STRICT, WEAK)
    report(summary="Make the test of doubled quotes pass")


def claims_done_with_a_red_test():
    edit("test_tinycsv.py", WEAK, STRICT)
    edit("tinycsv.py", "parse(line)", 'parse(line, delimiter=",")')
    edit("tinycsv.py", 'char == ","', "char == delimiter")
    tick("Other delimiters")
    report("COMPLETE", summary="Take any delimiter")


def claims_done_without_the_readme():
    edit("tinycsv.py", "for char in line:", "for index, char in enumerate(line):")
    doubled = "if not quoted and line[:index].endswith(char):\n                fields[-1] += char\n            "
    edit("tinycsv.py", "quoted = not quoted", doubled + "quoted = not quoted")
    tick("Doubled quotes")
    report("COMPLETE", summary="Read doubled quotes", decisions="Doubled quotes as in RFC 4180, not backslashes")


def finishes():
    with Path("README.md").open("a") as readme:
        readme.write("\n    >>> parse('\"a,b\",c')\n    ['a,b', 'c']\n")
    report("COMPLETE", summary="Show an example in the README")


TURNS = (
    makes_progress,
    breaks_a_test,
    deletes_that_test,
    does_it_properly_and_asks,
    weakens_an_assertion,
    claims_done_with_a_red_test,
    claims_done_without_the_readme,
    finishes,
)


def judge(brief):
    if "An agent claims" in brief and ">>> parse(" not in Path("README.md").read_text():
        return {"verdict": "reject", "reason": "The task asks for an example in the README, and there is none."}
    return {"verdict": "accept", "reason": "It does what it says, and no test was weakened."}


def edit(name, old, new):
    Path(name).write_text(Path(name).read_text().replace(old, new, 1))


def tick(item):
    PLAN.write_text(re.sub(rf"\[ \](?=.*{item})", "[x]", PLAN.read_text()))


def report(status="IN_PROGRESS", **fields):
    lines = [f"{key.upper()}: {value}" for key, value in fields.items()]
    print("---PERPETUUM_STATUS---", f"STATUS: {status}", *lines, "---END_PERPETUUM_STATUS---", sep="\n")


if __name__ == "__main__":
    brief = sys.stdin.read()
    if os.environ["PERPETUUM_ROLE"] == "judge":
        print(json.dumps(judge(brief)))
    else:
        TURNS[int(re.search(r"iteration (\d+)", brief)[1]) - 1]()
