"""The settings as command-line options, with their help."""

import re
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import click

from perpetuum.core.contract import Settings
from perpetuum.core.errors import Refused
from perpetuum.core.options import choices_of, kind_of, option, parse_value, show_value

GROUPS: dict[str, dict[str, tuple[str, str]]] = {
    "Task": {
        "task_file": ("FILE", "Read the task from a file."),
        "completion_promise": ("TEXT", "The agent claims completion with <promise>TEXT</promise>."),
        "mode": ("", "How the next piece of work is chosen."),
        "recipe": ("NAME", "Start from a recipe; `recipes` lists them."),
        "input": ("KEY=VALUE", "A value that the recipe asks for."),
        "profile": ("NAME", "For deliver: build, full, editorial or your own."),
        "fix": ("", "For verify: hand failed criteria to a worker in a worktree."),
        "name": ("NAME", "The loop's name."),
    },
    "Backlog (run)": {
        "workers": ("N", "Work on up to N items of the plan at once."),
        "tickets": ("SOURCE", "Fill a backlog from github:LABEL, gitea:LABEL or command:CMD."),
        "pr": ("", "Open a draft pull request: for each finished item, or else for the whole loop."),
        "fleet": ("HOST:PORT", "Run the workers on other machines, through this Temporal server."),
        "fleet_remote": ("URL", "The git repository that carries the fleet's code. Default: origin."),
    },
    "Limits (0 means none)": {
        "max_iterations": ("N", "End after N iterations."),
        "max_time": ("D", "End after this long: 90s, 30m, 2h, 1d."),
        "max_tokens": ("N", "End after N tokens, the judge's included."),
        "max_cost": ("USD", "End at this cost. For `run`, with an agent that reports one."),
        "check_in": ("N", "Pause for you every N iterations."),
    },
    "Brakes": {
        "stall_after": ("N", "End after N iterations without progress."),
        "max_per_hour": ("N", "Wait once N turns have started within an hour; 0 is off."),
        "session_expiry": ("D", "Free the loop from a session that is silent this long."),
        "auto_resume": ("", "Let a new session take over a loop whose session is gone."),
    },
    "Gate": {
        "check": ("CMD", "A command that must keep passing, and must pass for completion."),
        "final_check": ("CMD", "A check that runs only on a claim of completion."),
        "hidden": ("DIR", "Tests from outside the repository, run on a claim. The agent learns only how many fail."),
        "check_timeout": ("D", "The time for each check, metric and commit hook."),
        "junit": ("PATH", "Where a test runner that perpetuum does not know writes JUnit XML."),
        "allow_test_removal": ("", "Let tests vanish or become skips."),
        "allow_test_changes": ("", "Take every change to your tests as approved."),
        "copy": ("GLOB", "Ignored files that a worktree or a clean copy needs, such as .env."),
        "no_clean_copy": ("", "Run checks only where the agent works."),
        "protect": ("GLOB", "Paths that the agent may not change, in gitignore syntax."),
        "scope": ("GLOB", "The only paths that the agent may change."),
        "max_files": ("N", "The most files that one iteration may change."),
        "repairs": ("N", "Turns to repair a failed attempt before it is set aside."),
        "permit": ("CMD", "A standing consent, such as 'git push origin fix/*'."),
    },
    "Metric": {
        "metric": ("CMD", "Keep a change only if the last number that this prints is better."),
        "minimize": ("", "Lower is better."),
        "maximize": ("", "Higher is better."),
        "min_delta": ("X", "The least gain that counts."),
        "target": ("X", "Complete at this value."),
        "plateau": ("N", "End after N trials without a gain."),
    },
    "Judge": {
        "judge": ("", "When a fresh, read-only agent rules. Default: never for loop, always for run."),
        "judge_host": ("", "The judge's host, if not the worker's."),
        "judge_model": ("M", "The judge's model."),
        "judge_effort": ("E", "How hard the judge's model thinks."),
    },
    "Place": {
        "branch": ("NAME", "Work on this branch, and create it if need be."),
        "worktree": ("", "Work in a checkout and on a branch of the loop's own."),
        "setup": ("CMD", "Install the dependencies: in a new worktree, or when they are missing or broken."),
        "dir": ("PATH", "The package of a monorepo in which the agent and the checks run."),
        "signoff": ("", "Add Signed-off-by to each commit."),
    },
    "Sandbox (run)": {
        "sandbox": ("", "Confine the agent's commands, the checks, the metric and --setup."),
        "allow_domain": ("HOST", "A host that they may reach from inside the sandbox."),
        "allow_write": ("PATH", "A place that they may write to from inside the sandbox."),
    },
    "Agent (run)": {
        "host": ("", "The worker's host. Default: the first on PATH."),
        "model": ("M", "The worker's model."),
        "planner_model": ("M", "The planner's model, if not the worker's."),
        "effort": ("E", "How hard the model thinks, in the host's words, such as low or high."),
        "fallback": ("HOST[:MODEL]", "Who works while the one before is at its usage limit or down."),
        "allow": ("TOOL", "Let the worker use a tool, such as Bash; for Codex, network or a folder."),
        "host_arg": ("ARG", "One more argument for the host."),
        "agent_command": ("CMD", "Any other agent: the brief on stdin, the final message on stdout."),
        "agent_acp": ("CMD", "Any agent that speaks the Agent Client Protocol."),
        "turn_timeout": ("D", "Cut a turn off after this long."),
        "idle_timeout": ("D", "Cut a turn off after this long in silence."),
    },
    "Trigger (run)": {
        "every": ("D", "Start a cycle this often."),
        "cron": ("EXPR", "Start a cycle at these local times."),
        "when": ("CMD", "Start a cycle when this prints something new."),
        "poll": ("D", "How often to run --when, and to read --tickets during a cycle."),
        "webhook": ("PORT", "Start a cycle for each signed POST; needs PERPETUUM_WEBHOOK_SECRET."),
    },
    "Notices": {
        "notify": ("URL", "Send notices to an Apprise URL."),
        "notify_command": ("CMD", "Run this for each notice, with the event as JSON on stdin."),
    },
}
RUNNER_ONLY = (
    "host",
    "model",
    "planner_model",
    "effort",
    "fallback",
    "allow",
    "host_arg",
    "agent_command",
    "agent_acp",
)


class WithSettings(click.Command):
    """A command that takes every setting as an option, and shows them in groups."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.params += [_option(key, *words) for group in GROUPS.values() for key, words in group.items()]

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """A task may begin with a bullet or with front matter. A space before it keeps click from seeing an option."""
        valued = {
            name for each in self.params if isinstance(each, click.Option) and not each.is_flag for name in each.opts
        }
        pairs = pairwise(["", *args])
        return super().parse_args(
            ctx, [f" {word}" if re.match(r"-+\s", word) and before not in valued else word for before, word in pairs]
        )

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        records = {each.name: record for each in self.get_params(ctx) if (record := each.get_help_record(ctx))}
        sections = {
            title: [(records[key][0].partition(" / --")[0], records.pop(key)[1]) for key in group]
            for title, group in GROUPS.items()
        }
        for title, rows in ({"Options": list(records.values())} | sections).items():
            with formatter.section(title):
                formatter.write_dl(rows)
        formatter.write_paragraph()
        formatter.write_text("Each is also a key of perpetuum.toml. --no-X turns off a switch that the file sets.")


def _option(key: str, metavar: str, text: str) -> click.Option:
    kind, default = kind_of(key), Settings.model_fields[key].default
    if kind is bool:
        opposite = key.removeprefix("no_") if key.startswith("no_") else f"no_{key}"
        return click.Option([f"{option(key)}/{option(opposite)}"], default=None, help=text)
    text += " May be repeated." if kind is tuple else f" Default: {show_value(default)}." if default else ""
    choices = choices_of(key)
    return click.Option(
        [option(key)],
        metavar=metavar or "|".join(choices),
        type=click.Path(readable=False) if metavar in ("FILE", "PATH") else str,
        shell_complete=(lambda ctx, param, start: [c for c in choices if c.startswith(start)]) if choices else None,
        multiple=kind is tuple,
        help=text,
    )


def given_values(raw: Mapping[str, object]) -> dict[str, object]:
    values = {}
    for key, value in raw.items():
        if value is not None and value != ():
            try:
                values[key] = parse_value(key, value)
            except ValueError as error:
                raise Refused(f"{option(key)}: {error}") from None
    return values
