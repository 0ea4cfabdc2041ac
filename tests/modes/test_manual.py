"""The examples of docs/modes.md and docs/steering.md, run as they are written."""

import json
import re
import shlex
import subprocess

import pytest

from tests.recipes.test_shipped import TRAIN
from tests.rig.project import MAIN, PYTHON

DOCS = MAIN.parents[1] / "docs"
AGENT = """
    if "State its goal" in brief:
        answer(goal=["It works"])
    if "Cut what this stage" in brief:
        answer(tickets=["Do it"])
    if "Plan the next work" in brief:
        answer(items=["Do it"])
    if "Draw up the acceptance" in brief:
        answer(criteria=["It works"])
    if role != "worker":
        answer(verdict="accept", reason="It is there")
    if "proof.md" in brief:
        prove("It ran")
    if "Prove or disprove" in brief:
        report("COMPLETE", "Try it", verdict="pass")
    if "hyperparameters" in brief:
        write("params.json", json.dumps({"rate": 0.02 / int(found(r"iteration (\\d+)")), "epochs": 5}))
        report("IN_PROGRESS", "Try a rate")
    write("work.txt", found(r"iteration (\\d+)"))
    report("COMPLETE", "Do it")
"""
ENDINGS = {
    "task": [0],
    "explore": [0],
    "verify": [0, 0],
    "deliver": [0],
    "Profiles": [5, 5, 5],
    "Recipes": [0],
}


def examples(page, language):
    """Each fenced block of this language, by the heading above it."""
    found = re.findall(r"(?ms)^#+ ([^\n]+)\n(?:(?!^#+ |^```).)*^```(\w+)\n(.*?)^```", (DOCS / page).read_text())
    return {heading: text for heading, kind, text in found if kind == language}


@pytest.fixture
def shell(project):
    """The reader's shell, in a project whose perpetuum.toml names the scripted agent."""
    programs = {"perpetuum": f"{PYTHON} -I {shlex.quote(str(MAIN))}", "python": PYTHON, "pytest": f"{PYTHON} -m pytest"}
    for name, command in programs.items():
        (project.outside / name).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        (project.outside / name).chmod(0o755)
    project.env["PATH"] = f"{project.outside}:{project.env['PATH']}"
    project.commit(
        {
            "perpetuum.toml": f"agent_command = {json.dumps(project.agent(AGENT)[1])}\n",
            "test_it.py": "def test_it():\n    assert 1 + 1 == 2\n",
            "train.py": TRAIN,
            "params.json": '{"rate": 0.001, "epochs": 5}',
            **dict.fromkeys(("SPEC.md", "DESIGN.md"), "It works.\n"),
        }
    )

    def run(line, exits=0):
        done = subprocess.run(
            line, shell=True, cwd=project.root, env=project.env, text=True, capture_output=True, timeout=180
        )
        assert done.returncode == exits, f"{line}\n{done.stdout}{done.stderr}"
        return done.stdout

    return run


def test_no_example_is_left_out():
    assert examples("modes.md", "sh").keys() == ENDINGS.keys()
    assert (DOCS / "modes.md").read_text().count("```sh") == len(ENDINGS)
    assert (DOCS / "steering.md").read_text().count("```sh") == len(examples("steering.md", "sh")) == 1


@pytest.mark.parametrize("heading", ENDINGS)
def test_a_mode(project, shell, heading):
    for line, exits in zip(examples("modes.md", "sh")[heading].splitlines(), ENDINGS[heading], strict=True):
        shell(line, exits)
    status = project.status
    if heading == "Profiles":
        assert "approve stage design" in status["open_questions"][0]["question"]
    elif heading == "Recipes":
        assert (status["reason"], status["kept"]) == ("plateau", 1)
    else:
        assert (status["reason"], status["verified"]) == ("completed", True)


def test_a_recipe_of_ones_own(project, shell):
    project.commit({"perpetuum.d/recipes/annotate.toml": examples("modes.md", "toml")["Your own recipe"]})
    assert "Add type annotations" in shell("perpetuum recipes")
    shell("perpetuum run --recipe annotate --check true --input package=src/app")
    assert "every function in src/app" in project.briefs("Work only on P1")[0]


def test_steering(project, shell):
    project.commit({"todo.md": "- [ ] List goods\n- [ ] Take payments\n- [ ] Add a footer\n- [ ] Fix the login page\n"})
    shell("perpetuum import todo.md --name shop")
    page, folder = (DOCS / "steering.md").read_text(), project.root / ".perpetuum/shop"
    orders = re.findall(r"(?m)^\| `((?:PRIORITIZE|ADD|DIRECTION|STOP|WITHDRAW) .*?)`", page)
    typed = examples("steering.md", "markdown")["The plan"].splitlines()[-1]
    (folder / "plan.md").write_text((folder / "plan.md").read_text().replace("## Done", f"{typed}\n\n## Done"))
    with (folder / "inbox.md").open("a") as inbox:
        inbox.write("\n".join([*orders, re.search(r"`(SKIP P\d)`", page)[1]]))
    shell(examples("steering.md", "sh")["The inbox"])
    shell("perpetuum run --max-iterations 1", exits=3)
    brief = project.turns[0]["brief"]
    assert "Work only on P4: Fix the login page" in brief
    assert re.findall(r"Standing order: (.*)", brief) == ["Stop editing the docs"]
    assert re.findall(r"(?m)^- P\d (\w+)", brief) == ["List", "Take", "A", "Document"]
