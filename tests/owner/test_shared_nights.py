"""Random nights with an owner and a colleague at work in every phase.

For a long run: PERPETUUM_STEPS=10000 PERPETUUM_SEED=7 scripts/test <this file>
"""

import os
import re
import shlex
from itertools import count
from random import Random

import pytest

from perpetuum.core.errors import Refused
from perpetuum.views.lines import verdict
from perpetuum.views.overview import Overview
from perpetuum.views.words import Commands
from tests.gate.workshop import Workshop
from tests.owner.beside import Beside
from tests.recovery.faults import kill_at

STEPS = int(os.environ.get("PERPETUUM_STEPS", "150"))
SEED = int(os.environ.get("PERPETUUM_SEED", "1"))
STEPS_A_NIGHT = 25
PHASES = ("turn", "turn", "checks", "checks", "hook", "wait", "pause", "crash")
PULLS = ("--ff-only", "--no-rebase --no-edit --autostash", "--rebase --autostash")
ABORT = "{ git merge --abort || git rebase --abort || git cherry-pick --abort; false; }"
PACKAGE = "$(dirname $(ls -d pkg*/code.txt | head -1))"


class Night:
    """Everyone only adds lines, each of them unique, so whatever goes missing was taken by the loop."""

    def __init__(self, folder, dice):
        folder.mkdir()
        self.dice, self.serial = dice, count(1)
        self.shop = shop = Workshop(folder, marked=dice.random() < 0.6)
        shop.sh("git init -q")
        self.beside = Beside(shop)
        self.log = shlex.quote(str(self.beside.outside / "deeds"))
        """The owner's scripts note here what they really did: a git command may refuse."""
        self.steps = []
        shop.sh(f"echo secret > pkg/local.cfg; touch {self.log}")
        self.beside.during("checks", self._deed("baseline"))
        options = {"check": (self.beside.check,), "repairs": dice.randrange(3), "max_per_hour": 0}
        try:
            shop.begin(**options)
        except Refused as refusal:
            if "git switch main" not in str(refusal):
                raise
            shop.sh("git switch -q main")
            shop.begin(**options)

    def step(self):
        shop, dice = self.shop, self.dice
        if not shop.work:
            return self._clear_the_way()
        if dice.random() < 0.25:
            return self._colleague_pushes()
        phase = dice.choice(PHASES)
        # After a session's crash, nothing tells the agent's commit from the owner's.
        self._agent_works(may_commit=shop.marked or phase != "crash")
        deed = self._deed(phase)
        if phase in ("checks", "hook"):
            self.beside.during(phase, deed)
            shop.attempt()
            (self.beside.outside / phase).unlink(missing_ok=True)
        elif phase == "turn":
            shop.sh(deed)
            shop.attempt()
        elif phase == "wait":
            shop.wait_out_a_limit(lambda: shop.sh(deed))
        elif phase == "pause":
            shop.pause()
            shop.sh(deed)
            shop.resume()
        else:
            kill_at(shop, dice.randrange(250))
            shop.sh(deed)
            shop.reopen()
            shop.work = None if shop.state.pause_cause == "disputed" else shop.restart()
        return None

    def _agent_works(self, *, may_commit):
        number, dice = next(self.serial), self.dice
        line = f"{dice.choice(['good', 'good', 'bad'])} {number}"
        file = dice.choice(["app.txt", "shared.txt", f"new{number}.txt", f"{PACKAGE}/code.txt"])
        git = dice.choice(
            [":"] * 4
            + [f"git mv {PACKAGE} pkg{number}", f"git add {file}", f"git pull -q {dice.choice(PULLS)} || {ABORT}"]
            + [f"git add app.txt; echo 'good {number}' >> app.txt; git commit -qnm 'Agent {number}' app.txt"]
            * 2
            * may_commit
        )
        script = f"echo '{line}' >> {file}; {{ {git}; }} || true"
        self.steps.append(f"agent: {script}")
        self.shop.agent(script)

    def _deed(self, phase):
        number, dice = next(self.serial), self.dice
        file = dice.choice(["app.txt", "shared.txt", "notes.txt", f"mine{number}.txt", f"{PACKAGE}/code.txt"])
        kind = "turn" if phase == "turn" else "line"
        edit = f"echo 'mine {number}' >> {file}; echo '{kind} mine {number}' >> {self.log}"
        own = f"echo 'mine {number}' > own{number}.txt; git add own{number}.txt"
        commit = f"git commit -qnm 'Owner {number}' own{number}.txt"
        noted = f"echo 'commit Owner {number}' >> {self.log}"
        side = f"git worktree add -q --detach ../side{number} && (cd ../side{number}; {own}; {commit})"
        side = side.replace("../side", self.beside.quoted + "/side")
        tip = f"$(git -C {self.beside.quoted}/side{number} rev-parse HEAD)"
        deeds = [edit] * 4 + [
            f"{edit}; git add {file}",
            *(f"git pull -q {how} || {ABORT}" for how in PULLS),
            f"{side} && {{ git merge -q --no-ff --no-edit {tip} || {ABORT}; }} && {noted}",
            f"{side} && {{ git cherry-pick {tip} || {ABORT}; }} && {noted}",
            f"{side} && {{ git rebase -q --autostash {tip} || {ABORT}; }} && {noted}",
            f"git stash -q && {{ git pull -q --rebase || {ABORT}; git stash pop -q; }}",
            f"git switch -qc side{number} && git switch -q main",
            f"git switch -qc side{number}",
            f"mv {PACKAGE} pkg{number}",
        ]
        if phase != "turn" or self.shop.marked:  # In a session's turn, a plain commit counts as the agent's.
            amended = f"{own}; git commit -qnm Draft own{number}.txt && git commit -qn --amend -m 'Owner {number}'"
            deeds += [f"{own}; {commit} && {noted}"] * 2 + [f"{amended} own{number}.txt && {noted}"]
        deed = dice.choice(deeds)
        self.steps.append(f"owner in {phase}: {deed}")
        # What is on the branch now has to stay there.
        return (
            f"{{ {deed}; }} >/dev/null 2>&1 || true\ngit log --format='commit %s' --grep=^Colleague main >> {self.log}"
        )

    def _colleague_pushes(self):
        number = next(self.serial)
        prepend = f"{{ echo 'theirs {number}'; cat shared.txt; }} > new; mv new shared.txt"
        script = self.dice.choice([prepend, f"echo 'theirs {number}' > theirs{number}.txt"])
        self.steps.append(f"colleague: {script}")
        self.beside.colleague(script, f"Colleague {number}")

    def _clear_the_way(self):
        state = self.shop.state
        self.steps.append(f"paused: {state.why}")
        assert state.pause_cause == "disputed" or re.search("git switch main|conflicts in|in progress", state.why)
        self.shop.sh("git rebase --quit || true; git reset -q; git switch -q main")
        if state.pause_cause == "disputed":
            for file in self._texts():
                file.write_text(re.sub("(?m)^bad", "settled", file.read_text()))
        self.shop.resume()

    def _texts(self):
        return [
            file
            for file in self.shop.root.rglob("*.txt")
            if ".git" not in file.parts and ".perpetuum" not in file.parts
        ]

    def holds_its_invariants(self):
        shop = self.shop
        deeds = [line.split(" ", 1) for line in set((self.beside.outside / "deeds").read_text().splitlines())]
        subjects = shop.sh("git log --format=%s main").splitlines()
        in_tip = shop.sh("git grep -h '' main").splitlines()
        on_disk = {line for file in self._texts() for line in file.read_text().splitlines()}
        for kind, what in deeds:
            if kind == "commit":
                assert subjects.count(what) == 1, f"{what} has left the branch"
                assert what.replace("Owner", "mine").replace("Colleague", "theirs") in in_tip, f"{what} is undone"
            elif what not in on_disk:
                assert self._is_stashed(what) or (kind == "turn" and self._was_named(what)), f"{what} is lost"
        assert [file.read_text() for file in shop.root.glob("pkg*/local.cfg")] == ["secret\n"]
        assert shop.sh("git log --format=%s --branches -- '*local.cfg'") == ""
        if shop.work:
            assert not shop.sh(f"git grep '^bad' {shop.state.worker.position.tree} || true"), (
                "The agent's line is laundered"
            )

    def _is_stashed(self, line):
        return bool(
            self.shop.sh(f"for each in $(git stash list --format=%H); do git grep -l '^{line}$' $each || true; done")
        )

    def _was_named(self, line):
        """The log or the status has the file's name and a command, and that command does bring it back."""
        log = "\n".join(verdict(iteration, Commands()) for iteration in self.shop.verdicts())
        log += "".join(
            f"\n({each.command})  {each.text.partition('. It ')[2]}" for each in Overview(self.shop.loop).needs
        )
        for label, files in re.findall(r"\(perpetuum restore (\S+)\)  took back: (.*)", log):
            holding = self.shop.sh(f"git grep -l '^{line}$' refs/perpetuum/main/attempts/{label} || true")
            if holding and holding.rpartition(":")[2] in files:
                return True
        return False


@pytest.mark.parametrize("number", range(STEPS // STEPS_A_NIGHT))
def test_nothing_of_anyone_elses_is_lost(shop, tmp_path, number):
    night = Night(tmp_path / "night", Random(f"{SEED} {number}"))
    try:
        for _ in range(STEPS_A_NIGHT):
            night.step()
            night.holds_its_invariants()
    finally:
        print(f"Marked: {night.shop.marked}", *night.steps, night.beside.told, sep="\n")
