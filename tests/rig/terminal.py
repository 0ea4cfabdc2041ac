"""The hosts' interactive programs, each in a tmux server of its own."""

import json
import re
import shlex
import shutil
import time
from uuid import uuid4

from tests.rig.desk import DUMMY_KEY, until
from tests.rig.programs import Unavailable

# Both programs take an Enter that follows fast typing for part of a paste.
PASTE_WINDOW_SECONDS = 0.4


class Terminal:
    """Any program in a terminal."""

    def __init__(self, desk, *argv):
        self.desk = desk
        self._tmux = shutil.which("tmux")
        if not self._tmux:
            raise Unavailable("tmux is not installed")
        self._socket = desk.root / f"tmux-{uuid4().hex[:6]}"
        command = "exec " + shlex.join(["env", f"PATH={desk.env['PATH']}", *map(str, argv)])
        self.tmux("new-session", "-d", "-x", "150", "-y", "50", command, ";", "set", "remain-on-exit", "on")

    def tmux(self, *argv):
        return self.desk.run(self._tmux, "-S", self._socket, *argv).stdout

    def screen(self):
        return self.tmux("capture-pane", "-p", "-J")

    def history(self):
        """The screen and what has scrolled off it."""
        return self.tmux("capture-pane", "-p", "-J", "-S", "-")

    def wait_for(self, pattern, seconds=30):
        """The screen, once the regular expression matches in it."""
        assert until(lambda: re.search(pattern, self.screen()), seconds), f"no {pattern!r} in:\n{self.screen()}"
        return self.screen()

    def press(self, *keys):
        """Keys by their tmux names: Escape, Enter, Down, C-c."""
        self.tmux("send-keys", *keys)

    def say(self, text):
        # tmux reads an argument's final semicolon as the end of its command.
        self.tmux("send-keys", "-l", "--", re.sub(r";\Z", r"\\;", text))
        time.sleep(PASTE_WINDOW_SECONDS)
        self.press("Enter")

    def close(self):
        self.tmux("kill-server")

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.close()


class ClaudeTerminal(Terminal):
    """Claude Code past its first-run questions, by default free to edit and run commands."""

    prefix = "/perpetuum:"

    def __init__(self, desk, *flags, permissions=("--allowedTools", "Bash", "--permission-mode", "acceptEdits")):
        settings = desk.home / ".claude.json"
        known = json.loads(settings.read_text()) if settings.exists() else {}
        known["hasCompletedOnboarding"] = True
        known["theme"] = "dark"
        known["customApiKeyResponses"] = {"approved": [DUMMY_KEY[-20:]], "rejected": []}
        known.setdefault("projects", {}).setdefault(str(desk.repo), {})["hasTrustDialogAccepted"] = True
        settings.write_text(json.dumps(known))
        super().__init__(desk, "claude", *permissions, *flags)
        self.wait_for("❯")
        time.sleep(1)  # It draws its prompt before it has loaded the plugins' commands.


class CodexTerminal(Terminal):
    """Codex, with any new hooks trusted as a user would, unless `trust` is false.

    Its shared background server, which users get by default, takes seconds to set up: ask for it with `daemon`.
    """

    prefix = "$perpetuum:"
    READY = r"scripted \w+ · "
    REVIEW = "Hooks need review"

    def __init__(self, desk, *flags, trust=True, daemon=False):
        super().__init__(desk, "codex", *flags, *([] if daemon else ["--no-daemon"]))
        if re.search(self.REVIEW, self.wait_for(f"{self.READY}|{self.REVIEW}")) and trust:
            self.trust_hooks()

    def say(self, text):
        # Straight after a skill's name, Enter only picks it from the list of suggestions.
        super().say(text + " " * bool(re.fullmatch(r"\$\S+", text)))

    def trust_hooks(self):
        self.wait_for("Trust all")

        def chosen():  # It drops keys for a moment after it opens.
            self.press("2")
            return "› 2. Trust all" in self.screen()

        assert until(chosen), self.screen()
        self.press("Enter")
        self.wait_for(self.READY)


def open_terminal(host, desk, *flags, **options):
    return {"claude": ClaudeTerminal, "codex": CodexTerminal}[host](desk, *flags, **options)
