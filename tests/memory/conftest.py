import json
import textwrap
from pathlib import Path

import pytest

from tests.cli.conftest import perpetuum  # noqa: F401
from tests.parallel.conftest import backlog  # noqa: F401
from tests.rig.project import project  # noqa: F401

PRELUDE = """
number = int(found(r"iteration (\\d+)") or 0)


def say(status="IN_PROGRESS", summary="A step", **more):
    report(status, "\\n".join((summary, *(f"{key.upper()}: {value}" for key, value in more.items()))))
"""
JUDGE = """
import json, os, sys
from pathlib import Path

if os.environ["PERPETUUM_ROLE"] == "judge":
    folder = Path(__file__).parent
    with (folder / "judged.jsonl").open("a") as log:
        print(json.dumps(sys.stdin.read()), file=log)
    replies = json.loads((folder / "replies.json").read_text())
    (folder / "replies.json").write_text(json.dumps(replies[1:]))
    print(replies[0] if replies else '{"verdict": "accept", "reason": "Fine"}')
    sys.exit()
"""


@pytest.fixture
def run(project, perpetuum):  # noqa: F811
    """Runs a loop whose judge gives `replies` in turn, and then accepts. Returns the briefs of workers and planners."""

    def run(script, *options, task="Do it", replies=(), judge="never", exits=0):
        agent, earlier = project.agent(PRELUDE + textwrap.dedent(script)), len(project.turns)
        (file := project.outside / "agent.py").write_text(JUDGE + file.read_text())
        texts = [each if isinstance(each, str) else json.dumps(each) for each in replies]
        (project.outside / "replies.json").write_text(json.dumps(texts))
        perpetuum("run", *filter(None, [task]), "--judge", judge, *agent, *options, exits=exits)
        log = Path(project.outside, "judged.jsonl")
        run.judged = [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []
        return [turn["brief"] for turn in project.turns[earlier:]]

    return run
