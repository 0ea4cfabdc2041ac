"""Carries files and trees to another machine: as one commit, under a ref on a remote that both can reach."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from perpetuum.core.errors import ForgeTrouble
from perpetuum.ratchet.objects import FILE, Objects, TreeEntry
from perpetuum.ratchet.pins import IDENTITY
from perpetuum.ratchet.remote import QUIETLY, Declined, GitRemote, gist

FILE_BYTES = 64 * 1024**2
NAMES_AT_ONCE = 500


def pack(objects: Objects, title: str, parent: str, files: Mapping[str, bytes], trees: Iterable[str] = ()) -> str:
    with objects.scratch() as path:
        drafts = [path.with_name(str(number)) for number in range(len(files))]
        for draft, content in zip(drafts, files.values(), strict=True):
            draft.write_bytes(content)
        blobs = objects.store("blob", drafts)
    folder = objects.graft(None, {name: TreeEntry(FILE, blob) for name, blob in zip(files, blobs, strict=True)})
    parts = {"files": folder} | {f"tree-{number}": tree for number, tree in enumerate(dict.fromkeys(trees))}
    top = objects.git.line("mktree", stdin="".join(f"040000 tree {t}\t{name}\n" for name, t in parts.items()).encode())
    body = f"tree {top}\nparent {parent}\nauthor {IDENTITY} 0 +0000\ncommitter {IDENTITY} 0 +0000\n\n{title}\n"
    return objects.git.line("hash-object", "-t", "commit", "-w", "--stdin", stdin=body.encode())


def unpack(objects: Objects, commit: str) -> dict[str, bytes]:
    """Nothing, if the commit is not one of `pack`."""
    entries = objects.entries(objects.git.ask("rev-parse", "--verify", "--quiet", f"{commit}:files") or None)
    blobs = {name: entry.blob for name, entry in entries.items() if entry.mode == FILE}
    contents = objects.read(set(blobs.values()), FILE_BYTES)
    return {name: contents[blob] for name, blob in blobs.items() if blob in contents}


def without_login(url: str) -> str:
    """The user of an ssh address is no secret, and is needed."""
    return re.sub(r"^(https?://)[^/]*@", r"\1", re.sub(r"(://[^/:@]*):[^/]*@", r"\1@", url))


@dataclass(kw_only=True)
class Exchange(GitRemote):
    """A ref moves only from the commit that its mover names, so of two who try, one fails."""

    url: str

    @property
    def address(self) -> str:
        return without_login(self.url)

    def refs(self, pattern: str) -> dict[str, str]:
        listed = self._succeed("ls-remote", self.url, pattern)
        return {ref: commit for commit, ref in re.findall(r"^(\w+)\t(refs/.+)$", listed, re.MULTILINE)}

    def collect(self, ref: str, into: str) -> str | None:
        """The ref's commit, or None if there is no such ref."""
        finished, output = self._run("fetch", *QUIETLY, "--refmap=", self.url, f"+{ref}:{into}")
        if not finished.ok and "couldn't find remote ref" not in output:
            raise self._trouble("fetch", output)
        commit = self.git.line("rev-parse", into) if finished.ok else None
        if commit and not all(self._large_files(commit).values()):
            self._succeed("lfs", "fetch", self._lfs_url, commit)
        return commit

    def swap(self, ref: str, old: str | None, new: str) -> bool:
        """False if the ref is at another commit. Trying again after a lost answer is harmless."""
        held = [name for name, is_here in self._large_files(new).items() if is_here]
        for start in range(0, len(held), NAMES_AT_ONCE):
            self._succeed("lfs", "push", "--object-id", self._lfs_url, *held[start : start + NAMES_AT_ONCE])
        finished, output = self._push(f"--force-with-lease={ref}:{old or ''}", self.url, f"{new}:{ref}")
        if finished.ok or (now := self.refs(ref).get(ref)) == new:
            return True
        if now == old:
            cure = " Type: git fetch --unshallow" if "shallow update not allowed" in output else ""
            said = "\n".join(line for line in output.splitlines() if not line.startswith(("To ", "Done")))
            raise Declined(
                f"{self.address} answers, but does not take the push: {gist(said)}{cure}".replace(
                    self.url, self.address
                )
            )
        return False

    def delete(self, *refs: str) -> None:
        if refs and not (done := self._push(self.url, *(f":{ref}" for ref in refs)))[0].ok:
            raise self._trouble("push", done[1])

    def require_writable(self, ref: str) -> None:
        finished, output = self._push("--dry-run", self.url, f":{ref}")
        if not finished.ok:
            raise self._trouble("push", output)

    def clone(self, target: Path) -> None:
        self._succeed("clone", "--quiet", "--no-checkout", "--origin=origin", "--", self.url, str(target))

    def fill_submodules(self) -> None:
        self._succeed("submodule", "--quiet", "update", "--init", "--recursive", "--force")

    @property
    def _lfs_url(self) -> str:
        return f"file://{self.url}" if self.url.startswith("/") else self.url

    def _large_files(self, commit: str) -> dict[str, bool]:
        """Its objects in Git LFS, and whether this clone has each. No hook carries them, since ours run none."""
        git, mention = self.git, ("grep", "--quiet", "filter=lfs", commit, "--", "*.gitattributes")
        if not git.ask("config", "filter.lfs.clean") or git.ask(*mention) is None:
            return {}
        listed = json.loads(git.ask("lfs", "ls-files", "--json", commit) or "{}")
        return {each["oid"]: each["downloaded"] for each in listed.get("files") or ()}

    def _trouble(self, command: str, output: str) -> ForgeTrouble:
        trouble = super()._trouble(command, output)
        return ForgeTrouble(str(trouble).replace(self.url, self.address), passing=trouble.passing)
