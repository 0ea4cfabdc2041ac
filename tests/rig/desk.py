"""A new user's machine."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from tests.rig.programs import REPOSITORY, opencode, programs

ASK_SECONDS = 5
DUMMY_KEY = "the-scripted-model-needs-no-key"
GIT_CONFIG = "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n"
CODEX_CONFIG = """\
model = "scripted"
model_provider = "local"
check_for_update_on_startup = false

[model_providers.local]
name = "local"
base_url = "{url}/v1"
wire_api = "responses"

[analytics]
enabled = false

[sandbox_workspace_write]
exclude_slash_tmp = true

[projects.{repo}]
trust_level = "trusted"
"""


def until(condition, seconds=20, pause=0.05):
    """The first true value of `condition()`, or its last value when time is up."""
    deadline = time.monotonic() + seconds
    while not (value := condition()) and time.monotonic() < deadline:
        time.sleep(pause)
    return value


def until_status(repo, ask, wanted, seconds=90):
    """Whether `wanted(ask())` comes true in time, where `ask` runs `perpetuum status --json`.

    That costs a process, so it is asked when a published status.json agrees. Otherwise it is asked seldom, for what
    nobody publishes, such as a driver's death.
    """
    asked = time.monotonic()

    def agrees(file):
        with suppress(FileNotFoundError):
            return wanted(json.loads(file.read_text()))

    def reached():
        nonlocal asked
        if time.monotonic() - asked < ASK_SECONDS and not any(map(agrees, repo.glob(".perpetuum/*/status.json"))):
            return False
        status, asked = ask(), time.monotonic()
        return wanted(status)

    return until(reached, seconds)


class Desk:
    """An empty home, one git repository and an environment built from nothing, with both hosts and `perpetuum`.

    `path` goes on PATH before the system's folders. `extra` adds to the environment; None there removes a name.
    """

    def __init__(self, model, path="", repo="repo", **extra):
        self.model = model
        # Not pytest's tmp_path: the sockets below it need short names.
        self.root = Path(tempfile.mkdtemp(prefix="desk-")).resolve()
        self.home, self.repo, self.bin, self.tmp = (self.root / name for name in ("home", repo, "bin", "tmp"))
        for folder in (self.home / ".codex", self.repo, self.bin, self.tmp):
            folder.mkdir(mode=0o700, parents=True)
        env = {
            "HOME": str(self.home),
            "PATH": os.pathsep.join(filter(None, [str(self.bin), str(path), "/usr/bin", "/bin"])),
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
            "SHELL": "/bin/bash",
            **dict.fromkeys(("TMPDIR", "CLAUDE_CODE_TMPDIR", "XDG_RUNTIME_DIR"), str(self.tmp)),
            "ANTHROPIC_BASE_URL": model.url,
            "ANTHROPIC_API_KEY": DUMMY_KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "PERPETUUM_PYTHON": sys.executable,
            **extra,
        }
        self.env = {name: value for name, value in env.items() if value is not None}
        self._furnish()

    def _furnish(self):
        for name, program in programs().items():
            (self.bin / name).symlink_to(program)
        command = shlex.join([sys.executable, "-I", str(REPOSITORY / "perpetuum/__main__.py")])
        (self.bin / "perpetuum").write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        (self.bin / "perpetuum").chmod(0o755)
        (self.home / ".gitconfig").write_text(GIT_CONFIG)
        repo = json.dumps(str(self.repo), ensure_ascii=False)
        (self.home / ".codex/config.toml").write_text(CODEX_CONFIG.format(url=self.model.url, repo=repo))
        (self.repo / "README.md").write_text("demo\n")
        self.must("sh", "-c", "git init -q && git add -A && git commit -qm start")

    def run(self, *argv, timeout=120, stdin=""):
        return subprocess.run(
            argv, cwd=self.repo, env=self.env, input=stdin, text=True, capture_output=True, timeout=timeout
        )

    def must(self, *argv, timeout=120):
        """The output of a command that has to succeed."""
        done = self.run(*argv, timeout=timeout)
        assert done.returncode == 0, f"{argv} exited {done.returncode}:\n{done.stdout}{done.stderr}"
        return done.stdout

    def sh(self, script, timeout=120):
        return self.run("bash", "-c", script, timeout=timeout).stdout

    def awaits(self, wanted, seconds=90):
        """Whether the loop's status comes to be as `wanted` in time."""
        return until_status(self.repo, lambda: json.loads(self.must("perpetuum", "status", "--json")), wanted, seconds)

    def claude(self, prompt, *flags, timeout=120):
        permissions = ("--permission-mode", "acceptEdits", "--allowedTools", "Bash")
        return self.run("claude", "-p", prompt, *permissions, *flags, timeout=timeout)

    def codex(self, prompt, *flags, timeout=120):
        return self.run("codex", "exec", *flags, prompt, timeout=timeout)

    def prompt(self, host, prompt, *flags, timeout=120):
        """One headless session on either host, free to edit and run commands, with installed hooks running."""
        if host == "claude":
            return self.claude(prompt, *flags, timeout=timeout)
        return self.codex(prompt, "-s", "workspace-write", "--dangerously-bypass-hook-trust", *flags, timeout=timeout)

    def subscribe(self):
        """Give Claude Code a dummy subscription in place of the dummy API key."""
        del self.env["ANTHROPIC_API_KEY"]
        self.env["CLAUDE_CODE_OAUTH_TOKEN"] = DUMMY_KEY

    def configure_codex(self, *, top="", provider=""):
        """Add lines to Codex's settings, at their top or in the scripted model's table."""
        config = self.home / ".codex/config.toml"
        table = "[model_providers.local]\n"
        config.write_text(f"{top}\n" + config.read_text().replace(table, f"{table}{provider}\n"))

    def use_default_codex_model(self):
        """As for a user who has chosen none. That model gets other tools, and a `Shell` becomes a `Script`."""
        config = self.home / ".codex/config.toml"
        config.write_text(config.read_text().replace('model = "scripted"\n', ""))

    def add_opencode(self):
        (self.bin / "opencode").symlink_to(opencode())
        provider = {"anthropic": {"options": {"baseURL": f"{self.model.url}/v1"}}}
        self.env |= {
            "OPENCODE_CONFIG_CONTENT": json.dumps({"model": "anthropic/claude-sonnet-4-5", "provider": provider}),
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
            "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
        }

    def plugin(self):
        """A copy of this project as a clone would have it: the files that git tracks or does not ignore."""
        copy = self.root / "marketplace"
        if not copy.exists():
            listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
            for name in subprocess.check_output(listing, cwd=REPOSITORY, text=True).split("\0"):
                if (REPOSITORY / name).is_file():
                    (copy / name).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy2(REPOSITORY / name, copy / name)
        return copy

    def install(self, host):
        """Install the plugin with the host's own marketplace commands."""
        self.must(host, "plugin", "marketplace", "add", self.plugin())
        self.must(host, "plugin", {"claude": "install", "codex": "add"}[host], "perpetuum@perpetuum")

    def transcripts(self, host):
        """The host's session transcripts, oldest first."""
        pattern = {"claude": ".claude/projects/*/*.jsonl", "codex": ".codex/sessions/**/*.jsonl"}[host]
        return sorted(self.home.glob(pattern), key=lambda path: path.stat().st_mtime)

    def processes(self):
        """Whatever was started at this desk and still runs: only such a process has this home."""
        return [
            process
            for process in psutil.process_iter(["environ"])
            if (process.info["environ"] or {}).get("HOME") == str(self.home) and process.pid != os.getpid()
        ]

    def close(self):
        def all_ended():
            strays = self.processes()
            for process in strays:
                with suppress(psutil.Error):
                    process.kill()
            return not strays

        until(all_ended, 5)
        shutil.rmtree(self.root, ignore_errors=True)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.close()
