"""Links that must not be committed. Git deletes an ignored folder, without a word, to check a link out in its place."""

import os
import shutil
from pathlib import Path

from perpetuum.ratchet.exclusions import is_dependency_folder
from perpetuum.ratchet.objects import Objects


def reason_against_link(objects: Objects, path: str) -> str | None:
    root = objects.git.root
    link, target = root / path, Path(os.path.realpath(root / path))
    leads_to_tracked = root in target.parents and objects.git.fields(
        "--literal-pathspecs", "ls-files", "-z", str(target)
    )
    if any(map(is_dependency_folder, (link, target))) and not leads_to_tracked:
        return "a link to a dependency folder"
    return "a link where git ignores a folder" if _ignored_as_a_folder(objects, path) else None


def _ignored_as_a_folder(objects: Objects, path: str) -> bool:
    """Git answers that only where no link is, so it is asked in a folder that has just the rules."""
    with objects.scratch() as stage:
        (stage / path).mkdir(parents=True)
        for rules in (folder / ".gitignore" for folder in Path(path).parents):
            if (objects.git.root / rules).is_file():
                shutil.copyfile(objects.git.root / rules, stage / rules)
        asked = os.fsencode(f"./{path}\0")
        return bool(objects.git.ask(f"--work-tree={stage}", "check-ignore", "--no-index", "-z", "--stdin", stdin=asked))
