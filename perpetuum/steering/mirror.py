"""Keeps one of the owner's files and the loop's state in step."""

from contextlib import suppress
from typing import NamedTuple

from perpetuum.core.events import Steered, Warned
from perpetuum.core.state import State
from perpetuum.steering import disk, inbox, plan
from perpetuum.steering.document import Document
from perpetuum.steering.ledger import Ledger, digest, forget_others
from perpetuum.steering.markdown import Trouble
from perpetuum.steering.reading import OwnerFile, Reading, Seen
from perpetuum.store.loop import Loop
from perpetuum.system.installation import templates_dir

PASSES = 4


class Stamp(NamedTuple):
    """The digests that State.owner_files holds for a file."""

    ledger: str = "-"
    file: str = "-"
    shown: str = "-"
    harmless: str = "-"
    """What the displaced file may hold without being news."""


class Mirror:
    def __init__(self, loop: Loop, kind: OwnerFile) -> None:
        self.loop, self.kind = loop, kind
        self.path = loop.owner_folder / kind.NAME

    def sync(self) -> None:
        with suppress(Trouble):  # `problems` reports it.
            for _ in range(PASSES):
                if self._in_step():
                    return
                disk.require_writable(self.path)
                with self.loop.locked():
                    if not self._in_step():
                        self._pass()

    def problems(self) -> list[str]:
        ledger = self.ledger()
        try:
            document = self._parse(disk.read(self.path))
            disk.require_writable(self.path)
        except Trouble as trouble:
            return [self._at(trouble.line, f"The file is not read, because {trouble}.")]
        reading = self._revise(document, ledger)
        found = sorted([*reading.problems, *reading.undone])
        return list(dict.fromkeys([*(self._at(line, text) for line, text in found), *ledger.undone]))

    def seen(self) -> Seen:
        """What the file holds now. Writes nothing."""
        with suppress(Trouble):
            return self._revise(self._parse(disk.read(self.path)), self.ledger()).seen
        return {}

    def ledger(self) -> Ledger:
        return Ledger.load(self.loop, self.kind.NAME, self._stamp.ledger)

    def reading(self, ledger: Ledger) -> Reading:
        return Reading(self.loop.state, self.loop.settings.mode, self.loop.clock.now(), processed=ledger.processed)

    def commit(self, reading: Reading, ledger: Ledger, stamp: Stamp | None = None) -> None:
        """Without a stamp, the file is due for a rewrite."""
        ledger.processed = reading.processed
        stamp = (stamp or self._stamp._replace(shown="-"))._replace(ledger=ledger.save(self.loop, self.kind.NAME))
        if reading.events or stamp != self._stamp:
            self.loop.record(*reading.events, Steered(owner_files={self.kind.NAME: " ".join(stamp)}))
            forget_others(self.loop, self.kind.NAME, stamp.ledger)

    @property
    def _stamp(self) -> Stamp:
        return Stamp(*self.loop.state.owner_files.get(self.kind.NAME, "").split())

    def _shown(self, state: State) -> str:
        return digest(ascii(self.kind.shown(state)).encode())

    def _in_step(self) -> bool:
        stamp, data = self._stamp, disk.read(self.path)
        same = data is not None and (stamp.file, stamp.shown) == (digest(data), self._shown(self.loop.state))
        return same and not self._is_news(self._displaced())

    def _displaced(self) -> bytes | None:
        with suppress(Trouble):
            return disk.read(disk.displaced(self.path))
        return None

    def _is_news(self, displaced: bytes | None) -> bool:
        return bool(displaced) and self._stamp.harmless != "-" and digest(displaced) not in self._stamp.harmless

    def _pass(self) -> None:
        ledger, stamp = self.ledger(), self._stamp
        source = data = disk.read(self.path)
        displaced = self._displaced()
        if displaced and self._is_news(displaced):
            if digest(data) == stamp.file:
                source = displaced
            else:
                self._rescue(displaced, ledger)
        try:
            document = self._parse(source)
        except Trouble:
            if source is not data:
                self._rescue(source or b"", ledger)
            known = Stamp(file=digest(data), shown=self._shown(self.loop.state), harmless=digest(displaced))
            self.commit(self.reading(ledger), ledger, known)
            return
        reading, text = self._next_text(document, ledger, source, edited=digest(source) != stamp.file)
        written = digest(text.encode())
        finished = document.revision is not None or not (source or b"").strip()
        harmless = ",".join([digest(displaced), digest(data), written])
        shown = self._shown(reading.state) if finished else "-"
        self.commit(reading, ledger, Stamp(file=written, shown=shown, harmless=harmless))
        if written != digest(data):
            try:
                disk.replace(self.path, data, text)
            except OSError as error:
                raise Trouble(str(error)) from error

    def _next_text(self, document: Document, ledger: Ledger, source: bytes | None, edited: bool) -> tuple[Reading, str]:
        revision, source = ledger.next_revision, source or b""
        if document.revision is None and source.strip():
            # A file written from scratch gets a revision first, so that a kill cannot make its lines new again.
            reading = self.reading(ledger)
            ledger.remember(revision, self._base(document, ledger))
            return reading, _styled(document.text(revision), source)
        reading = self._revise(document, ledger)
        if edited:
            ledger.undone = [self._at(line, text) for line, text in reading.undone]
        if document.revision is not None:
            ledger.remember(document.revision, reading.seen)
            if (text := _styled(document.text(document.revision), source)).encode() == source:
                return reading, text
        revision = ledger.next_revision
        ledger.remember(revision, reading.written)
        return reading, _styled(document.text(revision), source)

    def _rescue(self, displaced: bytes, ledger: Ledger) -> None:
        """Two saves crossed our rewrite. The earlier is read too, and kept for whatever else it holds."""
        copy = self.path.with_suffix(f".saved-{digest(displaced)}.md")
        with suppress(OSError):
            copy.write_bytes(displaced)
        reading = self.reading(ledger)
        with suppress(Trouble):
            document = self._parse(displaced)
            reading = self._revise(document, ledger)
            if document.revision is not None:
                ledger.remember(document.revision, reading.seen)
        reading.record(Warned(text=f"{self.kind.NAME} was saved during a rewrite. That version is in {copy.name}."))
        self.commit(reading, ledger, self._stamp._replace(shown="-", harmless=digest(displaced)))

    def _parse(self, data: bytes | None) -> Document:
        kind = self.kind
        text = disk.decode(data or b"")
        blank = not text.strip()
        if blank:
            text = (templates_dir() / "owner" / kind.NAME).read_text(encoding="utf-8")
        document = Document(text, kind.OPEN, kind.CLOSED, whole=not blank)
        if not document.headings and kind is inbox:
            document = Document(f"## {kind.OPEN}\n\n{text}", kind.OPEN, kind.CLOSED, whole=False)
        if kind.OPEN.casefold() not in document.headings:
            raise Trouble(f"it has no '## {kind.OPEN}' heading. Put that back, or delete the file to get a new one")
        return document if kind.CLOSED.casefold() in document.headings else document.with_closed_section()

    def _base(self, document: Document, ledger: Ledger) -> Seen:
        if document.revision is not None:
            return ledger.revisions.get(str(document.revision), {})
        # What is missing from a file that may be cut short was not removed.
        return ledger.latest if self.kind is plan and document.whole else {}

    def _revise(self, document: Document, ledger: Ledger) -> Reading:
        reading = self.reading(ledger)
        reading.base = self._base(document, ledger)
        self.kind.revise(document, reading)
        return reading

    def _at(self, line: int | None, text: str) -> str:
        return f"{self.path.relative_to(self.loop.place.root)}{f':{line}' if line else ''}: {text}"


def _styled(text: str, like: bytes) -> str:
    return text.replace("\n", "\r\n") if b"\r\n" in like else text
