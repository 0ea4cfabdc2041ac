from tests.modes.project import project  # noqa: F401
