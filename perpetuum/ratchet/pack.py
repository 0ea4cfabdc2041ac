"""Packs loose objects, as git's own loose-objects task does, but with no lock that a kill could leave behind.

Each iteration leaves a few that nothing refers to. `git gc --auto` never packs those: at 6,700 it warns and gives up.
"""

from contextlib import suppress

from perpetuum.core.errors import CheckoutTrouble
from perpetuum.ratchet.checkout import Checkout


def pack_loose_objects(checkout: Checkout) -> None:
    """Nothing is dropped, and the loop goes on without this."""
    git, store = checkout.git, checkout.history.common_dir.resolve() / "objects"
    with suppress(CheckoutTrouble, OSError):
        if git.ask("config", "gc.auto") == "0" or git.ask("config", "--type=bool", "maintenance.auto") == "false":
            return
        names = (file.parent.name + file.name for file in store.glob("[0-9a-f][0-9a-f]/[0-9a-f]*"))
        git.run("pack-objects", "--quiet", "--non-empty", str(store / "pack/loose"), stdin="\n".join(names).encode())
        git.run("prune-packed", "--quiet")
