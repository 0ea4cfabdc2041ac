"""The command line of the simulation."""

import click
from pydantic import ValidationError

from benchmarks.simulation import own_cost, report
from benchmarks.simulation.assumptions import Assumptions
from benchmarks.simulation.run import simulate
from perpetuum.core.options import option

ASSUMPTIONS: list[click.Parameter] = [
    click.Option([option(key)], type=field.annotation, default=field.default, show_default=True, help=field.description)
    for key, field in Assumptions.model_fields.items()
]


@click.command(params=ASSUMPTIONS)
@click.option(
    "--workers",
    type=click.IntRange(1, 1000),
    multiple=True,
    default=(10, 100, 1000),
    show_default=True,
    help="Size of the fleet. Give it again for another",
)
def main(workers: tuple[int, ...], **values: float) -> None:
    """Run the real dispatcher and merge queue on a simulated clock, and name the first bottleneck."""
    try:
        given = Assumptions.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        raise click.BadParameter(first["msg"], param_hint=option(str(first["loc"][0]))) from None
    print("Simulated with", *(f"{option(key)} {value}" for key, value in given), flush=True)
    for size in workers:
        outcome = simulate(given, size)
        print("", *report.lines(outcome, own_cost.measure(outcome)), sep="\n", flush=True)


main(prog_name="scripts/simulate")
