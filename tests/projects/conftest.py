from tests.cli.conftest import perpetuum  # noqa: F401
from tests.gate.workshop import shop  # noqa: F401
from tests.ratchet.conftest import folder, own_home, repo  # noqa: F401
from tests.rig.project import project  # noqa: F401
