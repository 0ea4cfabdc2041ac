"""What the loop remembers of the failures that it has held against the agent, or has excused."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from perpetuum.system import side_files

Broken = dict[str, list[str]]
"""Each check, with the tests that fail, if it names any."""


@dataclass
class Failures:
    broken: Broken = field(default_factory=dict)
    """What the latest attempt was refused for."""
    set_aside: str = ""
    """The label of an attempt that was set aside for that."""
    has_touched: bool = False
    """That attempt changed dependencies or ignored files, so it may be the cause all the same."""
    is_settled: bool = False
    """The last good tree has been seen to pass since this attempt began."""
    setup_is_due: bool = False
    trial_is_due: bool = False
    """Both are for when the attempt has left the checkout."""
    excused: Broken = field(default_factory=dict)
    paused_for_claim: str = ""

    @classmethod
    def load(cls, folder: Path) -> Self:
        stored = side_files.load(folder / "failures.json")
        return cls(**{name: stored[name] for name in cls.__dataclass_fields__ if name in stored})

    def save(self, folder: Path) -> None:
        if self != self.load(folder):
            side_files.save(folder / "failures.json", **asdict(self))

    def repeats(self, command: str, tests: tuple[str, ...]) -> bool:
        earlier = self.broken.get(command)
        return earlier is not None and (not (earlier and tests) or not set(earlier).isdisjoint(tests))
