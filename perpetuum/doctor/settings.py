"""perpetuum.toml: what a start would refuse in it, although each value is of the right kind."""

from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path

from perpetuum.core.contract import SETTINGS_FILE, Settings
from perpetuum.core.errors import Refused
from perpetuum.core.options import overlay, require_coherent
from perpetuum.doctor.findings import Finding, explained, note, ok
from perpetuum.recipes.library import load_recipe
from perpetuum.triggers import cron
from perpetuum.views.sender import require_known


def examine_settings(root: Path, values: Mapping[str, object]) -> Finding:
    if not values:
        return ok(f"no settings in {SETTINGS_FILE}, which is optional")
    settings = overlay(Settings(), values)
    try:
        if settings.recipe:
            load_recipe(root, settings.recipe)
        if settings.cron:
            cron.validate(settings)
        if settings.notify and find_spec("apprise"):  # Without Apprise, the check would install it.
            require_known(settings.notify)
    except Refused as error:
        return explained(f"{SETTINGS_FILE}: {error}")
    try:
        if not settings.recipe:  # A recipe may bring what is missing.
            require_coherent(settings)
    except Refused as error:
        return note(f"{SETTINGS_FILE} starts no loop unless the command line makes up for this:", str(error))
    return ok(f"{SETTINGS_FILE} is valid")
