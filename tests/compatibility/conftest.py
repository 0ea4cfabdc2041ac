from tests.compatibility.released import released, released_main  # noqa: F401
from tests.rig.project import project  # noqa: F401
