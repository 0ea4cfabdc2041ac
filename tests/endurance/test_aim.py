import pytest

from tests.endurance import assassin, workers
from tests.rig import REPOSITORY


@pytest.mark.parametrize("kinds", [assassin.WORK, workers.WORK])
def test_kills_are_aimed_at_functions_that_exist(kinds):
    source = "".join(path.read_text() for path in REPOSITORY.glob("perpetuum/**/*.py"))
    assert [name for name, _ in kinds.values() if name and f"def {name}(" not in source] == []
