import pytest

from tests.gate.workshop import shop  # noqa: F401
from tests.owner.beside import Beside
from tests.ratchet.conftest import folder, own_home, repo  # noqa: F401
from tests.rig.project import project  # noqa: F401


@pytest.fixture
def beside(shop):  # noqa: F811
    return Beside(shop)
