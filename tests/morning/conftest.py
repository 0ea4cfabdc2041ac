from tests.rig.project import project  # noqa: F401
