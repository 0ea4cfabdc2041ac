import pytest

from perpetuum.onboarding.plan_import import read_plan
from tests.rig.project import project  # noqa: F401


@pytest.fixture
def read(tmp_path):
    def read_text(text, name="plan.md"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_plan(tmp_path / name)

    return read_text
