"""The command line on a real terminal of 80 by 24."""

import os
import pty
import re
import subprocess
import termios
from contextlib import suppress

from perpetuum.system.installation import own_command

COLOUR = re.compile(r"\x1b\[(?:\d+;)*(?:3[0-8]|9[0-7])[;m]")


def at_terminal(story, *arguments, program=None, **env):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    env = {**os.environ, "TERM": "xterm-256color", **env}
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    output = b""
    with subprocess.Popen([*(program or own_command()), *arguments], cwd=story.root, env=env, **streams) as child:
        os.close(theirs)
        with suppress(OSError):  # How Linux ends a terminal's output.
            while chunk := os.read(ours, 65536):
                output += chunk
    os.close(ours)
    assert child.returncode == 0, output
    return output.decode().replace("\r\n", "\n")


def without_styles(text):
    return re.sub(r"\x1b\[[\d;]*m", "", text)
