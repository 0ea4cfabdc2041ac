"""The hosts' interactive programs, each in a tmux server of its own."""

import json
import re
import shlex
import shutil
from uuid import uuid4

from tests.rig.desk import DUMMY_KEY, until
from tests.rig.programs import Unavailable

LOOK_SECONDS = 0.1
"""Between two looks at the screen, each of which starts a process."""
REPEAT_SECONDS = 2
PATIENCE_SECONDS = 60
INPUT_BOX = re.compile(r"^─.*\n[❯›]((?s:.*?))\n─", re.MULTILINE)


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

    def wait_for(self, pattern, seconds=PATIENCE_SECONDS):
        """The screen, once the regular expression matches in it."""
        found = until(lambda: re.search(pattern, self.screen()), seconds, LOOK_SECONDS)
        assert found, f"no {pattern!r} in:\n{self.screen()}"
        return found.string

    def press(self, *keys):
        """Keys by their tmux names: Escape, Enter, Down, C-c."""
        self.tmux("send-keys", *keys)

    def type(self, text):
        # tmux reads an argument's final semicolon as the end of its command.
        self.tmux("send-keys", "-l", "--", re.sub(r";\Z", r"\\;", text))

    def close(self):
        self.tmux("kill-server")

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.close()


class HostTerminal(Terminal):
    """A program with an input box, which may drop a key. Such keys are all that the tests ever try again."""

    def say(self, text):
        """Returns once the host has taken the text out of its input box."""
        self._enter_text(text)
        typed = until(lambda: self._holds(text), PATIENCE_SECONDS, LOOK_SECONDS)
        assert typed, f"{text!r} is not in the input box:\n{self.screen()}"
        self._submit(text)

    def _enter_text(self, text):
        self.type(text)

    def _submit(self, text):
        # An Enter too many finds an empty box, and does nothing.
        self._press_until(lambda: not self._holds(text), "Enter")

    def _holds(self, text):
        boxes = INPUT_BOX.findall(self.screen())
        return bool(boxes) and "".join(boxes[-1].split()).startswith("".join(text.split()))

    def _press_until(self, taken, *keys, every=REPEAT_SECONDS):
        for _ in range(round(PATIENCE_SECONDS / every)):
            self.press(*keys)
            if until(taken, every, LOOK_SECONDS):
                return
        raise AssertionError(f"{keys} had no effect:\n{self.screen()}")


class ClaudeTerminal(HostTerminal):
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

    def _enter_text(self, text):
        # It draws its prompt before it has loaded the plugins' commands, and offers a command once it has.
        if command := re.match(r"/\S+", text):
            self.type(command[0])
            self.wait_for(rf"(?m)^ +(❯ )?{re.escape(command[0])}  +\S")
        self.type(text[command.end() :] if command else text)

    def quit(self):
        """Ctrl-C interrupts a turn, and closes the program only when it is pressed twice in quick succession."""
        self._press_until(lambda: self.tmux("display", "-p", "#{pane_dead}").strip() == "1", "C-c", every=0.2)


class CodexTerminal(HostTerminal):
    """Codex, with any new hooks trusted as a user would, unless `trust` is false.

    Its shared background server, which users get by default, takes seconds to set up: ask for it with `daemon`.
    """

    prefix = "$perpetuum:"
    READY = r"(?i:scripted|gpt-\S+) \w+ · "
    REVIEW = "Hooks need review"

    def __init__(self, desk, *flags, trust=True, daemon=False):
        super().__init__(desk, "codex", *flags, *([] if daemon else ["--no-daemon"]))
        if re.search(self.REVIEW, self.wait_for(f"{self.READY}|{self.REVIEW}")) and trust:
            self.trust_hooks()

    def _enter_text(self, text):
        # Straight after a skill's name, Enter only picks it from the list of suggestions.
        self.type(text + " " * bool(re.fullmatch(r"\$\S+", text)))
        # It takes fast typing for a paste, and an Enter within a second for a line of it. Another key ends the paste.
        self.press("End")

    def trust_hooks(self):
        self.wait_for("Trust all")
        # The dialog drops keys for a moment after it opens.
        self._press_until(lambda: "› 2. Trust all" in self.screen(), "2", every=0.2)
        self._press_until(lambda: "Trust all" not in self.screen(), "Enter")
        self.wait_for(self.READY)


def open_terminal(host, desk, *flags, **options):
    return {"claude": ClaudeTerminal, "codex": CodexTerminal}[host](desk, *flags, **options)
