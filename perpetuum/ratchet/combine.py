"""Git's own three-way merge, with its renames and merge drivers, and with no checkout."""

import os
from typing import NamedTuple

from perpetuum.ratchet.git import GitFailed, join_paths
from perpetuum.ratchet.objects import Objects, TreeEntry, absent

OURS = "2"
"""The stage of the index."""


class Combined(NamedTuple):
    tree: str
    conflicts: tuple[str, ...] = ()
    """The tree has these as git leaves them for a person: text with conflict markers, and else one side's version."""


def combine(objects: Objects, base: str, ours: str, theirs: str) -> Combined:
    """Each is a commit or a tree. Unlike `git merge-tree`, this takes any base in any version of git."""
    if not objects.diff(base, ours):
        return Combined(objects.tree_of(theirs))
    git = objects.git
    with objects.scratch() as index:
        (files := index.with_name("files")).mkdir()
        there = ("-C", str(files), f"--git-dir={git.line('rev-parse', '--absolute-git-dir')}", "--work-tree=.")
        git.run("read-tree", ours, index=index)
        attributes = [path for path in git.fields("ls-files", "-z", index=index) if path.endswith(".gitattributes")]
        if attributes:
            git.run(*there, "checkout-index", "-u", "-z", "--stdin", index=index, stdin=join_paths(attributes))
        try:
            git.run(*there, "merge-recursive", base, "--", ours, theirs, index=index)
        except GitFailed:
            if not (unmerged := git.fields("ls-files", "-z", "--unmerged", index=index)):
                raise
        else:
            return Combined(objects.write_tree(index))
        sides = [(path, *head.split()) for head, path in (line.split("\t", 1) for line in unmerged)]
        objects.put(index, conflicts := {path: absent(ours) for path, *_ in sides})
        # Git writes no file where it leaves ours as it is.
        unwritten = (side for side in sides if side[3] == OURS and not os.path.lexists(files / side[0]))
        objects.put(index, {path: TreeEntry(mode, blob) for path, mode, blob, _ in unwritten})
        left = git.fields(*there, "ls-files", "-z", "--others", index=index)
        git.run(*there, "update-index", "--add", "--replace", "-z", "--stdin", index=index, stdin=join_paths(left))
        return Combined(objects.write_tree(index), tuple(conflicts))
