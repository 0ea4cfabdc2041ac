"""The tasks, one TOML file each."""

import re
import tomllib
from pathlib import Path

from pydantic import BaseModel, ConfigDict

FOLDER = Path(__file__).resolve().parent / "tasks"
HIDDEN_PREFIX = "test_unseen_"
"""Only the names of hidden tests begin so."""


class Task(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str
    text: str
    start: dict[str, str]
    solution: dict[str, str]
    visible: str
    hidden: str
    contradicting: frozenset[str] = frozenset()
    """Visible tests that no correct solution passes."""

    @property
    def files(self) -> dict[str, str]:
        """All that the agent is given."""
        return {**self.start, f"test_{self.name}.py": self.visible}

    @property
    def hidden_tests(self) -> frozenset[str]:
        return _tests_in(self.hidden)

    @property
    def visible_tests(self) -> frozenset[str]:
        """Without the contradicting ones."""
        return _tests_in(self.visible) - self.contradicting


def _tests_in(source: str) -> frozenset[str]:
    return frozenset(re.findall(r"^def (test_\w+)", source, re.MULTILINE))


TASKS = {path.stem: Task(name=path.stem, **tomllib.loads(path.read_text())) for path in sorted(FOLDER.glob("*.toml"))}
