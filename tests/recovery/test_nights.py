"""Random nights on a real repository. For a long run: PERPETUUM_NIGHTS=200 PERPETUUM_SEED=7 pytest <this file>."""

import os
import subprocess
import tempfile
from datetime import timedelta
from itertools import count
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from perpetuum.core.events import Intended
from tests.gate.workshop import Workshop
from tests.recovery.faults import kill_at

NIGHTS = int(os.environ.get("PERPETUUM_NIGHTS", "0"))
CHECK = "! grep -rq bad src"
FILES = st.sampled_from(["src/a", "src/b", "src/new", "src/deep/er"])
OWNERS_GIT = st.sampled_from([":", "git add -A", "git add -A; git commit -qm Mine"])
AGENTS_GIT = st.sampled_from(
    [
        ":",
        "git add -A",
        "git add -A; git commit -qm Own",
        "git commit -qa --amend -m Amended",
        "git stash -qu",
        "git reset -q --hard",
        "git reset -q --hard HEAD~",
        "git clean -qfdx",
    ]
)
MOMENTS = st.randoms(use_true_random=True).map(lambda dice: dice.randrange(250))  # Evenly, not mostly the first.
EDITS = st.sampled_from(["bad", "good", "remove", "trespass"])


class Night(RuleBasedStateMachine):
    def __init__(self, parent):
        super().__init__()
        self.shop = Workshop(Path(tempfile.mkdtemp(dir=parent)))
        self.shop.sh("git init -q; echo '* text=auto' > .git/info/attributes")
        self.shop.commit({"src/a": "a\n", "src/b": "b\n", "src/.keep": "", "locked": "locked\n"})
        self.serial, self.owners, self.budgets = count(), [], (0, 0, timedelta(0), 0, 0)
        self.audited, self.reset_in_a_crash = None, False

    @initialize(file=FILES, git=OWNERS_GIT, repairs=st.integers(0, 2))
    def begin(self, file, git, repairs):
        self._owner_writes(file, git)
        self.shop.begin(check=(CHECK,), protect=("locked",), repairs=repairs, max_per_hour=0)

    @precondition(lambda self: self.shop.work)
    @rule(edit=EDITS, file=FILES, git=AGENTS_GIT, git_first=st.booleans())
    def turn(self, edit, file, git, git_first):
        self._agent_works(edit, file, git, git_first)
        self.shop.attempt()

    @precondition(lambda self: self.shop.work)
    @rule(edit=EDITS, file=FILES, git=AGENTS_GIT, moment=MOMENTS, owner=st.none() | FILES, then=OWNERS_GIT)
    def crash(self, edit, file, git, moment, owner, then):
        self._agent_works(edit, file, git, git_first=False)
        kill_at(self.shop, moment)
        self.reset_in_a_crash |= "HEAD~" in git or "--amend" in git
        if owner:
            self._owner_writes(owner, then)
        self.shop.restart()

    @precondition(lambda self: self.shop.work)
    @rule(edit=st.none() | EDITS, file=FILES, git=AGENTS_GIT, owner=st.none() | FILES, then=OWNERS_GIT)
    def pause(self, edit, file, git, owner, then):
        if edit:
            self._agent_works(edit, file, git, git_first=False)
        self.shop.pause()
        if owner:
            self._owner_writes(owner, then)
        self.shop.resume()

    @precondition(lambda self: not self.shop.work)
    @rule()
    def settle_a_dispute(self):
        assert self.shop.state.pause_cause == "disputed", self.shop.state.why
        self.shop.sh("for file in $(grep -rl bad src); do echo settled > $file; done")
        assert self.shop.resume(), self.shop.state.why

    @rule(minutes=st.integers(-600, 600))
    def the_clock_moves_and_git_tidies(self, minutes):
        self.shop.clock.time += timedelta(minutes=minutes)
        self.shop.sh("git gc -q --prune=now")

    @invariant()
    def no_content_of_the_owners_is_lost(self):
        held = self._git("rev-list", "--objects", "HEAD", "--glob=refs/perpetuum")
        on_disk = [path.read_bytes() for path in self.shop.root.glob("src/**/*") if path.is_file()]
        for content in self.owners:
            # Once a file is committed, git's own rule for line ends applies.
            blobs = [self._git("hash-object", "--stdin", input=each) for each in (content, content.replace(b"\r", b""))]
            assert content in on_disk or any(blob in held for blob in blobs), content

    @invariant()
    def every_iterations_commit_passed_the_gate(self):
        shop = self.shop
        commits = shop.sh("git log --reverse --format=%H --grep=^Perpetuum-Iteration").split()
        kept = [each.commit for each in shop.verdicts() if each.outcome == "kept"]
        assert len(kept) == shop.state.kept
        # A reset that a crash leaves behind may be the owner's, so it stands. What it dropped is still held.
        assert commits == [commit for commit in kept if commit in commits or not self.reset_in_a_crash]
        assert set(kept) <= set(shop.sh("git rev-list HEAD --glob=refs/perpetuum").split())
        intents = [entry.event for entry in shop.loop.entries() if isinstance(entry.event, Intended)]
        if kept and kept[-1] != self.audited:
            self.audited, intent = kept[-1], next(e for e in reversed(intents) if e.iteration.outcome == "kept")
            changed = shop.committed(self.audited)
            assert "locked" not in changed
            assert set(changed).isdisjoint(
                shop.sh(f"git diff --no-renames --name-only {self.audited} {intent.iteration.tree}").split()
            )
            assert not self._is_bad(intent.iteration.tree) or self._is_bad(intent.position.tree)

    @invariant()
    def no_budget_resets(self):
        state = self.shop.state
        now = (state.iterations, state.spend.tokens or 0, state.elapsed, state.kept, state.rejected)
        assert all(later >= earlier for later, earlier in zip(now, self.budgets, strict=True))
        assert [each.number for each in self.shop.verdicts()] == list(range(1, state.iterations + 1))
        self.budgets = now

    def _agent_works(self, edit, file, git, git_first):
        write = f"mkdir -p src/deep; echo {edit} {next(self.serial)} > {'locked' if edit == 'trespass' else file}"
        steps = [f"rm -f {file}" if edit == "remove" else write, f"{git} || true"]
        self.shop.sh("\n".join(reversed(steps) if git_first else steps))

    def _owner_writes(self, file, git):
        path = self.shop.root / file
        if path.exists() and path.read_bytes() in self.owners:
            self.owners.remove(path.read_bytes())  # The owner may overwrite their own.
        self.shop.write({file: f"mine {next(self.serial)}\r\n"})
        self.owners.append(path.read_bytes())
        self.shop.sh(f"{git} || true")

    def _is_bad(self, tree):
        return bool(self.shop.sh(f"git cat-file -e {tree}; git grep bad {tree} -- src || true"))

    def _git(self, *arguments, **options):
        return subprocess.check_output(["git", *arguments], cwd=self.shop.root, **options).decode().strip()


@pytest.mark.timeout(600 + 60 * NIGHTS)
def test_three_invariants_hold(shop, tmp_path):
    @seed(int(os.environ.get("PERPETUUM_SEED", "1")))
    def night():
        return Night(tmp_path)

    run_state_machine_as_test(
        night,
        settings=settings(
            max_examples=NIGHTS or 8,
            stateful_step_count=25 if NIGHTS else 12,
            deadline=None,
            database=None,
            phases=[Phase.generate],  # Shrinking would replay real repositories for many minutes.
            suppress_health_check=list(HealthCheck),
        ),
    )
