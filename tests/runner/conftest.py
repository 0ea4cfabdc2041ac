from tests.modes.project import project  # noqa: F401
from tests.rig.fixtures import *  # noqa: F403
