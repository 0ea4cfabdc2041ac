"""The commands that only read. Each loads its view when it is called."""

import io
import json
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from perpetuum.cli.context import Context, name_option
from perpetuum.core.errors import PerpetuumError, Refused
from perpetuum.core.record import FIRST_FORMAT
from perpetuum.store.place import Place

if TYPE_CHECKING:
    from perpetuum.store.loop import Loop
    from perpetuum.views.overview import Overview

HOST_BYTES = 9000
"""A host cuts what it shows at 10,000 bytes."""


def _view(context: Context, loop: "Loop", *, may_record: bool = True, home: Place | None = None) -> "Overview":
    from perpetuum.views.overview import Overview

    view = Overview(loop, prefix=context.command(""), home=home)
    if view.unrecorded and may_record and not view.state.active and view.contract.format > FIRST_FORMAT:
        _bring_files_up_to_date(loop)
        return Overview(loop, prefix=context.command(""), home=home)
    return view


def _bring_files_up_to_date(loop: "Loop") -> None:
    """No driver will, and plan.md would go on showing as done what the owner has taken off the branch."""
    from perpetuum.engine.following import catch_up
    from perpetuum.views.publish import publish, write_checkpoint

    with suppress(PerpetuumError, OSError):
        catch_up(loop)
        write_checkpoint(loop)
        publish(loop)


@click.command()
@name_option
@click.option("--json", "as_json", is_flag=True, help="One JSON object; with --all, an array of them.")
@click.option("--all", "every", is_flag=True, help="Every loop of this repository, worktrees included.")
@click.option("--line", is_flag=True, help="One line for a prompt or a status line; nothing if there is no loop.")
@click.pass_obj
def status(context: Context, name: str | None, as_json: bool, every: bool, line: bool) -> None:
    """Show what needs you, then where the loop stands."""
    from perpetuum.store.catalog import loops_in
    from perpetuum.views.status import fields_of, status_line

    def read() -> list["Overview"]:
        loops = loops_in(context.place, context.clock) if every else [context.loop(name)]
        return [_view(context, loop, may_record=not line) for loop in loops]

    if line and as_json:
        raise Refused("--line and --json are two forms of the status. Give one of them.")
    if every and name:
        raise Refused("--all shows every loop and --name shows one. Give one of them.")
    if line:
        with suppress(PerpetuumError, OSError):
            for view in read():
                click.echo(status_line(view))
    elif as_json:
        fields = [fields_of(view) for view in read()]
        click.echo(json.dumps(fields if every else fields[0], indent=None if context.in_host else 1))
    else:
        from perpetuum.views import screen

        screen.show(read(), every=every, in_host=context.in_host)


@click.command()
@click.argument("iteration", required=False)
@name_option
@click.option("--json", "as_json", is_flag=True, help="A JSON array of iterations; with --follow, one object a line.")
@click.option("--follow", "-f", is_flag=True, help="Keep printing until the loop ends.")
@click.pass_obj
def log(context: Context, iteration: str | None, name: str | None, as_json: bool, follow: bool) -> None:
    """List the iterations, or show one whole: brief, diff, verdict and evidence."""
    from perpetuum.views import log as view

    loop = context.loop(name)
    if follow and iteration:
        raise Refused("--follow shows iterations as they come, so it takes no number. Give one of the two.")
    if follow and context.in_host:
        raise Refused(
            f"--follow needs a terminal of its own. In a shell, run: perpetuum log --follow --name {loop.name}"
        )
    room = HOST_BYTES if context.in_host else None
    if follow:
        texts = view.follow(loop, as_json)
    elif iteration:
        texts = view.one_iteration(_view(context, loop), iteration, as_json, room)
    else:
        texts = view.all_lines(_view(context, loop), as_json, room)
    view.show(texts, in_host=context.in_host)


@click.command()
@name_option
@click.option(
    "--html", metavar="FILE", help="Write one page that works offline, with charts, diffs and evidence. - prints it."
)
@click.pass_obj
def report(context: Context, name: str | None, html: str | None) -> None:
    """Print what was done, verified and set aside, as Markdown for a pull request."""
    from perpetuum.views.report_commands import home_of

    view = _view(context, context.loop(name), home=home_of(context.place))
    if html == "-" and context.in_host:
        raise Refused(
            f"The page is too long to show here. Give --html a file, or in a shell: {view.commands('report --html -')}"
        )
    if html is None:
        from perpetuum.core.text import clip
        from perpetuum.views.report import report_markdown

        text = report_markdown(view)
        if context.in_host and len(text.encode()) > HOST_BYTES:
            text = f"{clip(text, HOST_BYTES)}\n\nFor all of it, in a shell: {view.commands('report')}\n"
        click.echo(text, nl=False)
        return
    from perpetuum.views.page import report_html

    if html == "-":
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")  # As the page declares, whatever the locale.
        sys.stdout.write(report_html(view))
        return
    path, page = context.cwd / Path(html).expanduser(), report_html(view)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        _make_way(path.resolve())
        path.write_text(page, encoding="utf-8")
    except OSError as error:
        raise Refused(f"Cannot write {path}: {error.strerror}. Give --html another file.") from None
    click.echo(f"Wrote {path}")


def _make_way(report: Path) -> None:
    from perpetuum.ratchet.repository import make_way_for_report

    try:
        place = Place.around(report.parent)
    except Refused:
        return
    if not make_way_for_report(place.root, place.git_dir, report.relative_to(place.root).as_posix()):
        raise Refused(f"Git tracks {report}, so it was not overwritten. Give --html another file.")


@click.command("send-notices", hidden=True)
@name_option
@click.pass_obj
def send_notices(context: Context, name: str | None) -> None:
    """Send the notices that a loop has queued."""
    from perpetuum.views import sender

    sender.send_notices(context.loop(name))
