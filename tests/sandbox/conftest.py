import pytest

from tests.rig.fixtures import *  # noqa: F403
from tests.rig.project import project  # noqa: F401
from tests.sandbox.yard import Yard


@pytest.fixture
def yard(srt_folder, make_desk):
    with Yard(make_desk(path=srt_folder)) as made:
        yield made
