"""Where a loop's driver found its programs. A board serves many projects, and was started in the shell of one."""

import json
import os
from contextlib import suppress

from perpetuum.store.loop import Loop
from perpetuum.system.files import write_atomically

FILE = "tool-paths.json"
VARIABLES = """
    PATH VIRTUAL_ENV CONDA_PREFIX CONDA_DEFAULT_ENV PYTHONPATH PYTHONHOME PYENV_VERSION UV_PROJECT_ENVIRONMENT
    NODE_PATH NVM_BIN GOPATH GOROOT CARGO_HOME CARGO_TARGET_DIR RUSTUP_TOOLCHAIN JAVA_HOME GEM_HOME GEM_PATH
    BUNDLE_GEMFILE CLAUDE_CONFIG_DIR CODEX_HOME
""".split()  # noqa: SIM905
"""None of them holds a secret."""


def note(loop: Loop) -> None:
    paths = {name: os.environ[name] for name in VARIABLES if name in os.environ}
    with suppress(OSError):
        write_atomically(loop.folder / FILE, json.dumps(paths), private=True)


def changes_for(loop: Loop) -> dict[str, str | None]:
    """What makes our environment find the same programs. None removes a name."""
    with suppress(OSError, ValueError, TypeError):
        noted = dict(json.loads((loop.folder / FILE).read_bytes()))
        return {name: str(noted[name]) if name in noted else None for name in VARIABLES}
    return {}
