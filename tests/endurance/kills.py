"""Loops are killed at random moments, and taken over by either driver, around the owner's uncommitted work."""

import json
import os
import shlex
import subprocess
from collections import Counter
from contextlib import closing
from uuid import uuid4

from perpetuum.core.events import Concluded, Warned
from perpetuum.session import entry
from perpetuum.store import catalog
from perpetuum.store.place import Place
from tests.endurance.assassin import WORK, Assassin
from tests.endurance.ground import NAME, UNBRAKED
from tests.rig.worker import block

ITERATIONS = 6
TOKENS_A_TURN = 100
MOST_LIVES = 300
COMMITTED = "for name in edited staged deleted shared; do echo first > $name; done; echo '*.secret' > .gitignore"
UNCOMMITTED = r"""echo '* text=auto' > .git/info/attributes
printf 'mine\r\n' > edited; printf 'mine too\r\n' > shared; rm deleted
echo staged > staged; git add staged; echo unstaged > staged
printf '\0\377' > untracked; echo key > ignored.secret"""
LEFT_ALONE = ("edited", "staged", "deleted", "untracked", "ignored.secret")
STEPS = {
    "plain": "",
    "edits the owner's file": 'echo "$n" >> shared',
    "commits": 'git add "step$n" && git commit -qm Own "step$n"',
    "fails": 'echo "$n" > bad; echo "$n" >> shared; mkdir -p deep/er; echo "$n" > deep/er/file; rm -f step1',
}
AGENT = """\
read -r _ _ n _
echo "$n $$" >> "step$n"
case $n in
{cases}
esac >/dev/null 2>&1
echo '{message}'
"""


def run(ground):
    total = ground.size(40, 1000)
    assassin, counts = Assassin(ground.random, total), Counter()
    while assassin.left:
        with closing(Night(ground, assassin, counts)) as night:
            night.play()
    tally = assassin.tally
    yield "kills", f"{total:,}: {tally['runner']} of a runner, {tally['hook']} of a hook"
    yield "with its git processes", tally["with its git processes"]
    yield "where they landed", ", ".join(f"{work} {tally[work]}" for work in WORK)
    yield from counts.items()


class Night:
    """One loop from its start to its limit. The owner only types what the loop asks for, and never removes a lock."""

    def __init__(self, ground, assassin, counts):
        self.ground, self.assassin, self.counts, self.random = ground, assassin, counts, ground.random
        self.repo = ground.repository(COMMITTED)
        self.repo.sh(UNCOMMITTED)
        self.owners, self.diary = self._owners_work(), ""
        self.plan = {number: self.random.choice([*STEPS, "fails"]) for number in range(1, ITERATIONS + 1)}
        cases = "\n".join(f"{number}) {STEPS[step]} ;;" for number, step in self.plan.items())
        self.agent = ground.script("agent", AGENT.format(cases=cases, message=block()))
        self.host, self.session, self.tokens, self.said = None, uuid4().hex, 0, ""

    def close(self):
        if self.host:
            self.host.kill()
            self.host.wait()
        self.host = None

    def play(self):
        for _ in range(MOST_LIVES):
            survived = self._in_session() if self.host or self.random.random() < 0.5 else self._in_runner()
            self._check_owners_work()
            state = self.repo.loop().state
            if state.phase == "ended":
                return self._check_the_end(state)
            assert state.worker.disputed or not survived, f"{self.repo.root} needs a person: {state.why} {self.said}"
            if state.pause_cause == "disputed" and (self.repo.root / "bad").exists():
                self.repo.sh("rm bad")
                self.counts["pauses to ask whose a failing change is"] += 1
            elif self.random.random() < 0.2 and not (self.host and state.worker.turn and not state.worker.turn.ended):
                self._write_in_diary()
        raise AssertionError(f"{self.repo.root} gets nowhere")

    def _arguments(self):
        if catalog.exists(Place.around(self.repo.root), NAME):
            return []
        limits = ("--max-iterations", str(ITERATIONS), "--stall-after", "0")
        return ["Work", "--name", NAME, "--check", "! test -e bad", *limits, *UNBRAKED]

    def _in_runner(self):
        arguments = ("run", *self._arguments(), "--agent-command", self.agent)
        process = self.assassin.run("runner", lambda: self.repo.execute(*arguments))
        self.said = process.output[-2000:] if process else ""
        return process is not None

    def _in_session(self):
        """Plays Claude Code's part. A sleeping process stands in for it, and outlives half of its hooks' deaths."""
        typed = "continue"
        if (
            not self.host
            or not self.repo.loop().state.belongs_to(self.session)
            or self.repo.loop().state.worker.disputed
        ):
            typed = f"/perpetuum:loop {shlex.join(self._arguments())}"
        if not self.host:
            self.host = subprocess.Popen(["sleep", "3600"])
            self.session = self.random.choice([self.session, uuid4().hex])
        answer = self._hook("prompt", hook_event_name="UserPromptSubmit", prompt=typed)
        goes_on = answer is not None and answer.get("continue", True)
        while goes_on:
            answer = self._hook("stop", hook_event_name="Stop", last_assistant_message=self._take_turn())
            goes_on = answer is not None and "hookSpecificOutput" in answer
        if answer is not None or self.random.random() < 0.5:
            self.close()
        return answer is not None

    def _take_turn(self):
        loop = self.repo.loop()
        assert loop.state.worker.turn, f"{self.repo.root}: the model was called with no turn to take. {self.said}"
        message = self.repo.sh(
            f"set +e; {self.agent}", (loop.evidence(loop.state.worker.turn.label) / "brief.md").read_text()
        )
        row = {"type": "assistant", "message": {"id": uuid4().hex, "usage": {"output_tokens": TOKENS_A_TURN}}}
        with (self.ground.root / f"{self.session}.jsonl").open("a") as transcript:
            print(json.dumps(row), file=transcript)
        self.tokens += TOKENS_A_TURN
        return message

    def _hook(self, event, **payload):
        def hook():
            os.environ.update(CLAUDE_PROJECT_DIR=str(self.repo.root), CLAUDE_PID=str(self.host.pid))
            return entry.main(event, "claude")

        payload |= {"session_id": self.session, "transcript_path": f"{self.ground.root}/{self.session}.jsonl"}
        process = self.assassin.run("hook", hook, json.dumps(payload))
        self.said = process.output[-2000:] if process else ""
        assert process is None or process.status == 0, self.said
        return process and json.loads(process.output or "{}")

    def _write_in_diary(self):
        self.diary += f"{uuid4()}\n"
        (self.repo.root / "diary").write_text(self.diary)
        self.counts["edits by the owner between a kill and the takeover"] += 1

    def _owners_work(self):
        files = [path.exists() and path.read_bytes() for path in map(self.repo.root.joinpath, LEFT_ALONE)]
        return files, self.repo.sh(f"git ls-files --stage {' '.join(LEFT_ALONE)}")

    def _check_owners_work(self):
        root = self.repo.root
        assert self._owners_work() == self.owners, root
        assert (root / "shared").read_bytes().startswith(b"mine too\r\n"), root
        assert not self.diary or ((root / "diary").exists() and (root / "diary").read_text() == self.diary), root

    def _check_the_end(self, state):
        repo, root = self.repo, self.repo.root
        outcomes = {number: "set_aside" if step == "fails" else "kept" for number, step in self.plan.items()}
        verdicts = [(each.iteration.number, each.iteration.outcome) for each in repo.events(Concluded)]
        for number, outcome in verdicts:
            # A commit that is found after a crash stays as it is, which leaves its iteration nothing to commit.
            if outcome == "unchanged" and repo.sh(f"git log -1 --format=%s -- step{number}") == "Own":
                outcomes[number] = outcome
        kept, failed = ([n for n in outcomes if outcomes[n] == outcome] for outcome in ("kept", "set_aside"))
        assert (state.reason, verdicts) == ("max_iterations", list(outcomes.items())), (root, state.why, verdicts)
        assert (state.iterations, state.kept, state.rejected) == (ITERATIONS, len(kept), len(failed)), root
        assert (state.spend.tokens or 0, state.damaged_lines) == (self.tokens, 0), (root, state.spend, self.tokens)
        assert repo.committed_iterations() == kept, root
        alarmed = any("The branch moved" in warning.text for warning in repo.events(Warned))
        assert not alarmed or "Own" in repo.sh("git log --format=%s").split("\n"), root
        assert repo.sh(f"git log --format=%s -- bad {' '.join(LEFT_ALONE)}") == "Start", root
        for number in failed:
            assert repo.sh(f"git show refs/perpetuum/{NAME}/attempts/{number}:bad") == str(number), root
        assert not (root / "bad").exists(), root
        # Whatever the owner does next must find no lock in its way.
        assert "error" not in repo.sh(f"cd {root}; git fsck --no-dangling 2>&1; git add -A; git commit -qm Next")
        repo.sh(f"cd {root}; git pack-refs --all; git branch spare; git branch -qd spare")
        repo.perpetuum("run", "Next", "--agent-command", "true", "--max-iterations", 1, *UNBRAKED, exits=3)
        self.counts.update({"loops": 1, "iterations": ITERATIONS})
