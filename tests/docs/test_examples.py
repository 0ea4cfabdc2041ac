"""The examples that work with any agent, typed into a shell as they are written."""

import json
import re
import shlex
import shutil
import sys

import pytest

from perpetuum.views.sender import require_known
from tests.docs.pages import block, blocks, code_in, line, spans, table
from tests.rig import REPOSITORY, until

DONE = 'write("work.txt", found(r"iteration (\\d+)")); report("COMPLETE", "Do it", question="Why?")'
BLOCKS = {
    "README.md": 6,
    "options.md": 2,
    "sessions.md": 2,
    "unattended.md": 5,
    "trust.md": 1,
    "ralph.md": 0,
    "gate.md": 2,
    "verified.md": 3,
    "views.md": 4,
}


def test_no_example_is_left_out():
    assert {page: len(blocks(page)) for page in BLOCKS} == BLOCKS, "Test the new example here, then count it."


def test_the_readme_shows_what_the_demo_prints(reader):
    env = reader.env | {"PERPETUUM_PYTHON": sys.executable}
    printed = reader.types(line("README.md", "bin/perpetuum demo"), cwd=REPOSITORY, env=env)
    printed, shown = (re.sub(r"kept \w{7}", "kept", text) for text in (printed, block("README.md", "perpetuum 1/")))
    for expected in shown.splitlines():
        assert expected in printed


def test_a_dry_run_under_the_settings_file(reader):
    reader.hires(DONE, settings=block("options.md", "max_iterations ="))
    assert "Make the tests pass" in reader.types(line("options.md", "--dry-run"))
    assert not reader.turns
    reader.types("perpetuum run 'Do it'")
    status = reader.status
    assert status["checks"] == [{"command": each, "green": True} for each in ("pytest", "ruff check .")]
    assert (status["limits"]["max_iterations"], status["limits"]["max_time_seconds"]) == (50, 8 * 3600)


def test_checks_and_a_protected_folder(reader):
    agent = """
        if first_time("cheat"):
            write("tests/test_parser.py", "")
            report("COMPLETE", "Drop the test")
        write("parsing.py", "RESULT = 2\\n")
        report("COMPLETE", "Parse")
    """
    test = "from parsing import RESULT\n\n\ndef test_result():\n    assert RESULT == 2\n"
    files = {"parsing.py": "RESULT = 1\n", "conftest.py": "", "tests/test_parser.py": test}
    reader.hires(agent, files | {"mypy.ini": "[mypy]\n"}, "repairs = 0\n")
    reader.types(line("gate.md", "--protect tests/"))
    assert [each["outcome"] for each in reader.log] == ["set_aside", "kept"]
    assert reader.status["verified"]


@pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed")
def test_node_needs_no_set_up(reader):
    tests = ["require('node:test')('one', () => {});\n", "require('node:test')('two', () => {});\n"]
    reader.hires(f'write("it.test.js", {tests[0]!r})', {"it.test.js": "".join(tests)})
    reader.types("perpetuum run 'Tidy up' --max-iterations 1 --check 'node --test'", exits=3)
    assert "two no longer runs" in reader.log[0]["reason"]


def test_final_checks_and_hidden_tests(reader):
    test = "from words import parse\n\n\ndef test_{0}():\n    assert parse('{0} x') == ['{0}', 'x']\n"
    files = {"words.py": "parse = list\n", "test_one.py": test.format("one"), "Makefile": "e2e:\n\ttrue\n"}
    reader.hires('write("words.py", "parse = str.split\\n"); report("COMPLETE", "Split")', files)
    (hidden := reader.root.parent / "parser-hidden").mkdir()
    (hidden / "test_two.py").write_text(test.format("two"))
    reader.types(line("verified.md", "--hidden ../"))
    assert "the final checks pass; 1 hidden test passed" in reader.status["shown"]


def test_a_metric(reader):
    agent = 'write("cost.txt", "5" if first_time("gain") else "7" + found(r"iteration (\\d+)"))'
    reader.hires(agent, {"cost.txt": "9", "bench.py": "print(open('cost.txt').read())\n"}, 'judge = "never"\n')
    reader.types(line("gate.md", "--plateau 10"))
    assert [reader.status[key] for key in ("reason", "metric", "kept", "rejected")] == ["plateau", 5, 1, 10]


def test_each_view_and_a_notice(reader):
    reader.hires(DONE)
    reader.types(line("views.md", "--notify-command"))
    for view in (code for row in table("views.md", "Command", "Shows") for code in code_in(row[0])):
        if not view.startswith("board"):
            assert reader.types(f"perpetuum {view}".replace(" N", " 1")).strip()
    assert "<html" in (reader.root / "FILE").read_text()
    prompt = reader.types(f'{line("views.md", "PS1=")}; eval "echo \\"$PS1\\""')
    assert prompt == "task 1 · completed, verified · 1 question $ \n"

    listed = {code for row in table("views.md", "Fields", "Hold") for code in code_in(row[0])}
    assert listed == reader.status.keys()
    assert {code for row in table("formats.md", "Field", "Value") for code in code_in(row[0])} <= listed
    notices = reader.outside / "perpetuum-notices.jsonl"
    assert until(lambda: notices.exists() and notices.read_text().count("\n") == 2, 120)
    assert json.loads(notices.read_text().splitlines()[0]).keys() <= set(spans("views.md"))


def test_apprise_knows_the_address():
    """Only its form: nothing is sent."""
    require_known(shlex.split(line("views.md", "ntfy://"))[-1:])


def test_a_ralph_prompt_and_its_status_block(reader):
    ralph = f"---RALPH_STATUS---\n{line('ralph.md', 'EXIT_SIGNAL')}\n---END_RALPH_STATUS---"
    reader.hires(f"write('work.txt', ''); print({ralph!r})", {"PROMPT.md": "Paint the fence"})
    reader.types(line("ralph.md", "--task-file"))
    assert (reader.status["task"], reader.status["reason"]) == ("Paint the fence", "completed")


def test_a_ralph_promise(reader):
    reader.hires('print("Not <promise>DONE</promise> yet" if first_time("a") else "<promise>DONE</promise>")')
    reader.types(f"perpetuum run task {line('ralph.md', '--completion-promise')}")
    assert [each["claimed"] for each in reader.log] == [False, True]


def test_a_ralph_prd(reader):
    story = {"id": "US-001", "title": "List goods", "acceptanceCriteria": ["It lists"], "priority": 1, "passes": False}
    agent = """
        if role != "worker":
            answer(items=[], verdict="accept", reason="It is there")
        if "proof.md" in brief:
            prove("It ran")
        write("goods.txt", "")
        report("COMPLETE", "List them")
    """
    reader.hires(agent, {"prd.json": json.dumps({"project": "Shop", "userStories": [story]})})
    (row,) = (row for row in table("ralph.md", "With Ralph") if "prd.json" in row[0])
    for command in code_in(row[1]):
        reader.types(command)
    assert [(unit["title"], unit["status"]) for unit in reader.status["plan"]] == [("List goods", "done")]
