"""Which tests the agent wrote, and what the owner called those that it has moved or renamed."""

import hashlib
import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from perpetuum.core.work import Measurements
from perpetuum.gate.names import is_inside
from perpetuum.gate.outcomes import UNLOADABLE, RecordedTests, Tests
from perpetuum.system import side_files

AGENTS = ""


@dataclass(frozen=True)
class Lineage:
    origins: dict[str, str] = field(default_factory=dict)
    """By a test's name today. One that is not listed is the owner's, under that name."""

    @staticmethod
    def of(measured: Measurements, records: Path) -> "Lineage":
        return Lineage(side_files.load(records / measured.lineage).get("origins", {}) if measured.lineage else {})

    def save(self, records: Path) -> str | None:
        if not self.origins:
            return None
        digest = hashlib.sha256(json.dumps(self.origins, sort_keys=True).encode()).hexdigest()
        side_files.save(records / (name := f"results/lineage-{digest[:24]}.json"), origins=self.origins)
        return name

    def is_agents(self, test: str) -> bool:
        return AGENTS in (self.origins.get(test), self.origins.get(test.partition("::")[0]))

    def owners_name(self, test: str) -> str:
        return self.origins.get(test) or test

    def after(self, before: Tests, now: Tests, heirs: Mapping[str, str], owners: Collection[str] | None) -> "Lineage":
        """`owners`: what the owner's versions reported, after an attempt that was at the tests. Otherwise None."""
        unloaded = [name for name, outcomes in before.items() if UNLOADABLE in outcomes]
        origins = {}
        for name in now:
            earlier = heirs.get(name, name)
            if earlier not in before:
                earlier = next((file for file in unloaded if is_inside(name, file)), name)
                is_agents = self.is_agents(earlier) if earlier != name else owners is not None
                origins[name] = AGENTS if is_agents else name
            else:
                origins[name] = self.origins.get(earlier, earlier)
        mine = (name for name, origin in origins.items() if origin != name and name not in (owners or ()))
        return Lineage({name: origins[name] for name in mine})


def recorded_tests(measured: Measurements, records: Path) -> dict[str, Tests]:
    """By check."""
    return {
        check.command: RecordedTests.load(records / check.results).tests if check.results else {}
        for check in measured.checks
    }


def all_of(by_check: Mapping[str, Tests]) -> Tests:
    return {name: outcomes for tests in by_check.values() for name, outcomes in tests.items()}
