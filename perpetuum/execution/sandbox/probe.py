"""Whether the sandbox can start on this machine."""

import shutil
import sys

from perpetuum.execution.base import Command
from perpetuum.execution.local import LocalExecutor
from perpetuum.execution.sandbox.bounds import Bounds, scratch
from perpetuum.execution.sandbox.srt import CannotStart, SrtExecutor

PROBE_SECONDS = 60
INSTALL_SRT = "npm install -g @anthropic-ai/sandbox-runtime"
HELPERS = {"bwrap": "bubblewrap", "socat": "socat", "rg": "ripgrep"} if sys.platform == "linux" else {"rg": "ripgrep"}
INSTALL_HELPERS = "sudo apt install" if sys.platform == "linux" else "brew install"
NAMESPACES = (
    "It needs user namespaces. On Ubuntu: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0  "
    "A container has to allow them too."
)


def sandbox_problem() -> str | None:
    """Why it cannot start here, with the cure; None if it can. It really starts one, which takes about a second."""
    if missing := [program for program in ("srt", *HELPERS) if not shutil.which(program)]:
        packages = " ".join(HELPERS[program] for program in missing if program in HELPERS)
        cures = [INSTALL_SRT] * ("srt" in missing) + [f"{INSTALL_HELPERS} {packages}"] * bool(packages)
        return f"Not on PATH: {', '.join(missing)}. Run: {' && '.join(cures)}"
    with scratch() as folders:
        executor = SrtExecutor(LocalExecutor(), Bounds(folders.temporary))
        try:
            finished = executor.run(Command("true", folders.temporary, folders.private / "output", PROBE_SECONDS))
        except CannotStart as failure:
            cure = NAMESPACES if "bwrap" in failure.cause or "namespace" in failure.cause else f"Run: {INSTALL_SRT}"
            return f"srt failed: {failure.cause or 'it printed nothing.'} {cure}"
    return None if finished.ok else f"srt did not finish an empty command. Run: {INSTALL_SRT}"
