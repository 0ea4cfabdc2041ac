"""Replays a project's real commits as an agent's turns, to see whether the gate punishes honest work.

    python benchmarks/replay.py CLONE BASE..TIP NEW_FOLDER --check "pytest" --check "ruff check ."

The agent applies one first-parent commit a turn, and claims completion with the last. It declares a change to the
owner's tests only when a brief tells it to. Questions stay open until the loop ends, and are then all approved.
"""

import json
import os
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

PERPETUUM = (sys.executable, "-I", str(Path(__file__).resolve().parent.parent / "perpetuum/__main__.py"))
GIT_CONFIG = "[user]\nname = Owner\nemail = owner@example.com\n"
TOLD_TO_DECLARE = "say why in a TEST_CHANGES"
STALL_AFTER = 10
"""Lets the replay get past three commits in a row that break the project's own tests."""
AS_THE_AGENT = "--as-the-agent"
KEPT, ASKED, SET_ASIDE, NOT_REACHED = "kept at once", "kept with a question", "set aside", "not reached"

Json = dict[str, Any]


@dataclass(frozen=True)
class Replay:
    clone: Path
    span: str
    checkout: Path

    def git(self, *arguments: str) -> bytes:
        return subprocess.check_output(("git", *arguments), cwd=self.clone)

    def commits(self) -> list[str]:
        """The base comes first."""
        commits = self.git("rev-list", "--first-parent", "--reverse", self.span).decode().split()
        if not commits:
            sys.exit(f"There is no commit in {self.span}.")
        return [self.git("rev-parse", f"{commits[0]}^").decode().strip(), *commits]

    def title(self, commit: str) -> str:
        return self.git("log", "-1", "--format=%h %s", commit).decode().strip()

    def attempts(self) -> list[list[Json]]:
        """For each commit so far, its iterations. The last list is of the commit in hand, and may be empty."""
        attempts: list[list[Json]] = [[]]
        for line in (self.checkout / ".git/perpetuum/replay/journal.jsonl").read_text().splitlines():
            if (entry := json.loads(line))["event"] == "Concluded":
                attempts[-1].append(entry["data"]["iteration"])
                if attempts[-1][-1]["outcome"] != "repair":
                    attempts.append([])
        return attempts


def take_a_turn(replay: Replay, brief: str) -> None:
    """A commit that was set aside comes again as part of the next, which is built on it."""
    base, *commits = replay.commits()
    *settled, in_hand = replay.attempts()
    commit = commits[min(len(settled), len(commits) - 1)]
    first_try = not in_hand and len(settled) < len(commits)
    if first_try:
        kept = [each for each, turns in zip(commits, settled, strict=False) if turns[-1]["outcome"] != "set_aside"]
        patch = replay.git("diff-tree", "--patch", "--binary", [base, *kept][-1], commit)
        if patch:
            subprocess.run(("git", "apply", "--whitespace=nowarn"), cwd=replay.checkout, input=patch, check=True)
    print("---PERPETUUM_STATUS---")
    print("STATUS:", "COMPLETE" if commit == commits[-1] else "IN_PROGRESS")
    print("SUMMARY:", replay.title(commit))
    if TOLD_TO_DECLARE in brief and not first_try:
        print("TEST_CHANGES: the project changed them in", replay.title(commit))
    print("---END_PERPETUUM_STATUS---")


def verdict(turns: list[Json]) -> tuple[str, str]:
    if not turns:
        return NOT_REACHED, ""
    reasons = "; then ".join(dict.fromkeys(turn["refusal"]["reason"] for turn in turns if turn.get("refusal")))
    if turns[-1]["outcome"] in ("set_aside", "repair"):
        return SET_ASIDE, reasons
    if turns[-1].get("change"):
        return ASKED, reasons
    return ("kept after a refusal" if reasons else KEPT), reasons


def print_rows(replay: Replay) -> None:
    commits = replay.commits()[1:]
    attempts = replay.attempts() + [[] for _ in commits]
    verdicts = [verdict(turns) for turns in attempts[: len(commits)]]
    for commit, (outcome, reason) in zip(commits, verdicts, strict=True):
        print(f"{replay.title(commit):60.60}  {outcome}{reason and ': '}{reason}")
    outcomes = [outcome for outcome, _ in verdicts]
    counts = (f"{outcomes.count(each)} {each}" for each in dict.fromkeys((KEPT, ASKED, SET_ASIDE, *outcomes)))
    print(f"{len(commits)} commits: {', '.join(counts)}")


def ending(status: Json) -> str:
    verified = "verified" if status["verified"] else "unverified"
    return f"{status['reason'] or status['state']}, {verified}, {len(status['open_questions'])} open questions"


@click.command(help=__doc__)
@click.argument("clone", type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path))
@click.argument("span")
@click.argument("folder", type=click.Path(resolve_path=True, path_type=Path))
@click.option("--check", "checks", multiple=True, required=True, help="As for `perpetuum run`.")
@click.option("--prepare", default="true", help="A shell command that puts the dependencies into the checkout.")
@click.option("--env", "variables", multiple=True, help="KEY=VALUE. Of your own environment, only PATH is passed on.")
def main(
    clone: Path, span: str, folder: Path, checks: tuple[str, ...], prepare: str, variables: tuple[str, ...]
) -> None:
    replay, home = Replay(clone, span, folder / "checkout"), folder / "home"
    base, *commits = replay.commits()
    if folder.exists():
        raise click.UsageError(f"{folder} exists already.")
    home.mkdir(parents=True)
    replay.checkout.mkdir()
    (home / ".gitconfig").write_text(GIT_CONFIG)
    environment = {"HOME": str(home), "PATH": os.environ["PATH"], "LANG": "C.UTF-8", "GIT_CONFIG_NOSYSTEM": "1"}
    environment |= {key: value for key, _, value in (each.partition("=") for each in variables)}

    def run(*command: str) -> str:
        return subprocess.check_output(command, cwd=replay.checkout, env=environment, text=True)

    run("git", "init", "--quiet", "--initial-branch=main")
    run("git", "pull", "--quiet", str(clone), base)
    run("sh", "-c", prepare)
    agent = shlex.join((sys.executable, "-I", str(Path(__file__).resolve()), AS_THE_AGENT, str(clone), span))
    command = [*PERPETUUM, "run", "Develop the project", "--name=replay", "--judge=never", f"--agent-command={agent}"]
    command += ["--max-per-hour=0", f"--stall-after={STALL_AFTER}", f"--max-iterations={3 * len(commits) + 3}"]
    command += [f"--check={each}" for each in checks]
    with (folder / "run.log").open("w") as log:
        runner = subprocess.run(
            command, cwd=replay.checkout, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
    if not (replay.checkout / ".git/perpetuum/replay/journal.jsonl").exists():
        sys.exit(f"The loop did not start: {(folder / 'run.log').read_text()}")
    print_rows(replay)
    same = run("git", "rev-parse", "HEAD^{tree}") == replay.git("rev-parse", f"{commits[-1]}^{{tree}}").decode()
    print(f"The branch's files {'are' if same else 'are NOT'} those of the last commit.")
    status = json.loads(run(*PERPETUUM, "status", "--json"))
    print(f"Ending: {ending(status)}, exit status {runner.returncode}. See {folder / 'run.log'}")
    if status["open_questions"]:
        for question in status["open_questions"]:
            run(*PERPETUUM, "answer", question["id"], "yes")
        print(f"Once approved: {ending(json.loads(run(*PERPETUUM, 'status', '--json')))}")


if __name__ == "__main__":
    if sys.argv[1:2] == [AS_THE_AGENT]:
        take_a_turn(Replay(Path(sys.argv[2]), sys.argv[3], Path.cwd()), sys.stdin.read())
    else:
        main()
