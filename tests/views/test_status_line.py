"""The manual's setting, in the real Claude Code."""

import json
import re

from tests.rig import REPOSITORY


def test_claude_code_shows_the_loop_in_its_status_line(desk, terminal):
    desk.install("claude")
    desk.claude("/perpetuum:status")
    agent = ("--agent-command", "echo more >> README.md", "--judge", "never")
    assert desk.run("perpetuum", "run", "Add a line", *agent, "--max-iterations", "1").returncode == 3
    setting = re.search(r"```json\n(.*?)```", (REPOSITORY / "docs/views.md").read_text(), re.DOTALL)[1]
    file = desk.home / ".claude/settings.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | json.loads(setting)))
    terminal("claude").wait_for("add-a-line 1/1 · ended: max_iterations", 120)
