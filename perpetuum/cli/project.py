"""The commands that prepare a project for its first loop."""

import click

from perpetuum.cli.context import Context
from perpetuum.cli.draft import draft, named_file
from perpetuum.cli.package import typed_package
from perpetuum.core.errors import Refused
from perpetuum.core.events import Planned
from perpetuum.core.text import count_of, printable
from perpetuum.onboarding.plan_import import read_plan
from perpetuum.onboarding.project_setup import package_around, write_settings
from perpetuum.recipes.library import all_recipes
from perpetuum.steering.sync import sync
from perpetuum.store import bodies
from perpetuum.store.catalog import claim_name, free_name
from perpetuum.store.loop import Loop


@click.command()
@click.option("--dir", "typed", metavar="PATH", help="The package of a monorepo, if not the one that you are in.")
@click.pass_obj
def setup(context: Context, typed: str | None) -> None:
    """Write a perpetuum.toml with suggested checks and set-up. It runs none of them, and overwrites nothing."""
    root, here = context.place.root, context.cwd.resolve()
    package = typed_package(context, typed or str(package_around(root, here)))
    click.echo(context.localized(write_settings(root, package, here)))


@click.command("import")
@click.argument("file", type=click.Path(readable=False))
@click.option("--name", metavar="NAME", help="The new loop's name.")
@click.option("--mode", type=click.Choice(["explore", "verify", "deliver", "task", "backlog"]), default="explore")
@click.pass_obj
def import_plan(context: Context, file: str, name: str | None, mode: str) -> None:
    """Turn a PRD, a checklist or another tool's tasks into the plan of a new loop. Nothing runs yet."""
    context.require_owner()
    place, path = context.place, named_file(context.cwd, file).resolve()
    plan, source = read_plan(path), path.relative_to(place.root) if path.is_relative_to(place.root) else path
    if plan.prose and mode == "backlog":
        raise Refused(
            f"{source} has no items, and a backlog invents none. Nothing was imported. Write each as a line such as "
            '"- [ ] Take payments", or leave --mode backlog out, so that a planning turn finds them.'
        )
    contract = draft(
        context,
        plan.task(str(source)),
        {"mode": mode, "tickets": None} | ({"name": name} if name else {}),
        in_session=True,
    )
    if not (contract.settings.name or plan.prose):
        contract = contract.model_copy(update={"name": free_name(place, path.stem)})
    with claim_name(place, contract) as claimed:
        loop = Loop(place, claimed, context.clock)
        loop.write_contract(contract.model_copy(update={"name": claimed, "git_dir": place.relative_git_dir}))
        bodies.store(loop.folder, plan.bodies)
        loop.record(Planned(units=plan.units))
    sync(loop)
    done, skipped = (sum(unit.status == status for unit in plan.units) for status in ("done", "skipped"))
    found = f"{count_of(len(plan.units), 'item')}, {done} of them done" if plan.units else "prose for a planning turn"
    found += f" and {skipped} skipped" if skipped else ""
    click.echo(f"Imported {found}: {(loop.owner_folder / 'plan.md').relative_to(place.root)}")
    for note in plan.notes:
        click.echo(note)
    click.echo(f"To start: {context.command('loop' if context.in_host else 'run')} --name {loop.name}")


@click.command()
@click.pass_obj
def recipes(context: Context) -> None:
    """List the recipes, and what each needs from you."""
    try:
        root = context.place.root
    except Refused:
        root = context.cwd
    for recipe in all_recipes(root):
        click.echo(printable(f"{recipe.name}\n  {recipe.summary}\n  Needs: {recipe.needs_text()}"))
    click.echo(f"\nTo see one in full: {context.command('run')} --recipe NAME --dry-run")
