from tests.cli.conftest import perpetuum  # noqa: F401
from tests.rig.fixtures import *  # noqa: F403
from tests.rig.project import project  # noqa: F401
