"""The command line of scripts/evaluate."""

import os
import sys
from pathlib import Path

import click

from benchmarks.evaluation import table
from benchmarks.evaluation.budget import Budget
from benchmarks.evaluation.comparison import Row, Stopped, compare
from benchmarks.evaluation.task import TASKS
from benchmarks.evaluation.ways import Terms
from perpetuum.core.errors import Refused
from perpetuum.hosts.table import HOSTS, agent_for


@click.command()
@click.option("--host", type=click.Choice(list(HOSTS)), help="Use this host, and bill its account.")
@click.option("--agent-command", "command", metavar="CMD", help="Use any other agent, as for `perpetuum run`.")
@click.option("--max-cost", type=click.FloatRange(0, min_open=True), metavar="USD", help="For all runs together.")
@click.option("--max-tokens", type=click.IntRange(1), metavar="N", help="The same, for Codex, which reports no cost.")
@click.option("--calls", default=8, type=click.IntRange(1), metavar="N", help="The cap for each run (8).")
@click.option("--minutes", default=60, type=click.IntRange(1), metavar="N", help="The time for each run (60).")
@click.option(
    "--judge", default="always", type=click.Choice(["never", "done", "always"]), help="As for `run` (always)."
)
@click.option("--model", metavar="M", help="The host's model.")
@click.option("--allow", multiple=True, metavar="TOOL", help="As for `perpetuum run`, but in every way.")
@click.option("--records", type=click.Path(resolve_path=True, path_type=Path), help="A new folder to keep each run in.")
@click.argument("names", nargs=-1, type=click.Choice(list(TASKS)))
def main(
    host: str | None,
    command: str | None,
    max_cost: float | None,
    max_tokens: int | None,
    calls: int,
    minutes: int,
    judge: str,
    model: str | None,
    allow: tuple[str, ...],
    records: Path | None,
    names: tuple[str, ...],
) -> None:
    """Run one agent on these tasks, or on all: once, in a plain loop that believes it, and under perpetuum.

    The exit status is 1 if it had to stop early, and 0 whatever the scores.
    """
    terms = Terms(host, command, model, allow, calls, 60 * minutes, judge, Budget(max_cost, max_tokens))
    _require_sound(terms)
    if records and records.exists():
        raise click.UsageError(f"{records} exists already.")
    print(table.head(), flush=True)
    rows, stopped = list[Row](), None
    try:
        for row in compare((TASKS[name] for name in dict.fromkeys(names or TASKS)), terms, records):
            rows.append(row)
            print(table.row_line(row), flush=True)
    except Stopped as why:
        stopped = str(why)
    finally:
        print(*table.totals(rows), sep="\n")
        if (spent := terms.budget.spent).tokens is not None:
            cost = "The host reported no cost." if spent.cost_usd is None else f"That cost ${spent.cost_usd:.2f}."
            print(f"\n{spent.tokens:,} tokens were used. {cost}")
    sys.exit(stopped)


def _require_sound(terms: Terms) -> None:
    if os.environ.get("CI", "").lower() not in ("", "0", "false"):
        raise click.UsageError("CI is set. The evaluation calls a real model, so it never runs in CI.")
    if (terms.host is None) == (terms.command is None):
        raise click.UsageError("Give either --host or --agent-command.")
    agent, budget = agent_for(terms.host or "", terms.command), terms.budget
    if terms.command is not None:
        if budget.max_cost or budget.max_tokens or terms.model or terms.allow:
            raise click.UsageError("--max-cost, --max-tokens, --model and --allow work only with --host.")
    elif agent.reports_cost and not budget.max_cost:
        raise click.UsageError(f"--host {terms.host} bills your account. Cap that with --max-cost USD.")
    elif not agent.reports_cost and (budget.max_cost or not budget.max_tokens):
        raise click.UsageError(f"--host {terms.host} reports tokens and no cost. Cap it with --max-tokens N alone.")
    try:
        agent.require()
    except Refused as refusal:
        raise click.UsageError(str(refusal)) from None


main(prog_name="scripts/evaluate")
