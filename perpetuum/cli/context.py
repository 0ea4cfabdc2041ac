"""Where a command was typed."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import click

from perpetuum.core.errors import PerpetuumError
from perpetuum.store.place import Place
from perpetuum.system.clock import Clock, SystemClock

if TYPE_CHECKING:
    from perpetuum.core.phases import Driver
    from perpetuum.store.loop import Loop

name_option = click.option("--name", metavar="NAME", help="The loop, if not the active or the latest one.")


@dataclass
class Assistant:
    """The agent of a session that has no loop. It acts for the owner, as far as `rights.py` lets it."""

    prefix: str
    """What the owner types before a command's name in its host."""
    home: Place | None = None
    """The session's checkout, if a hook carries the call out. Only a hook can show the owner a contract."""
    read_only: bool = False
    call: str = ""
    steers: bool = False
    contract: str = ""
    """For the hook to show."""

    @property
    def for_owner(self) -> str:
        return ("perpetuum " if self.call.startswith("tick") else self.prefix) + self.call


@dataclass
class Context:
    cwd: Path = field(default_factory=Path.cwd)
    clock: Clock = field(default_factory=SystemClock)
    session: "Driver | None" = None
    """The host's session, if the command was typed in one."""
    permission_mode: str = ""
    assistant: Assistant | None = None
    """Set if it was not the owner who typed it."""
    confidential: list[str] = field(default_factory=list)
    """Lines for the owner in a host, which its model must not be sent. What a command prints, it may be."""
    on_board: bool = False
    """A button of the web board stands for the command. Its reply is short, and names buttons."""

    @property
    def in_host(self) -> bool:
        return self.session is not None

    @cached_property
    def place(self) -> Place:
        return Place.around(self.cwd)

    def loop(self, name: str | None) -> "Loop":
        from perpetuum.execution import tokens
        from perpetuum.store.catalog import find_loop

        loop = find_loop(self.place, self.clock, name)
        with suppress(PerpetuumError):  # One with a damaged contract can still be cancelled.
            tokens.withhold_for(loop.settings)
        return loop

    def own_loop(self, name: str | None) -> "Loop":
        """For a command that changes a loop, which only its owner may do."""
        from perpetuum.engine.control import note_death

        self.require_owner()
        loop = self.loop(name)
        note_death(loop)
        return loop

    def require_owner(self) -> None:
        from perpetuum.engine.caller import refuse_agent

        if not self.in_host:
            refuse_agent(self.place, self.clock)

    def command(self, words: str) -> str:
        """As the owner would type it here."""
        from perpetuum.hosts.table import command_prefix

        return command_prefix(self.session) + words

    def localized(self, advice: str) -> str:
        """Someone with only the plugin has no `perpetuum` in their shell."""
        return (
            advice if "shell" in advice else re.sub(r"(?:(?<=: )|(?<=`))perpetuum (?=[a-z])", self.command(""), advice)
        )

    def tell_news(self, loop: "Loop") -> None:
        from perpetuum.views.publish import publish

        for line in publish(loop):
            click.echo(line)
