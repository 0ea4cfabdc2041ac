"""A runner with several workers is killed at random moments, with conflicts and red pairs in its backlog."""

from collections import Counter

from perpetuum.core import events as on
from tests.endurance.assassin import Assassin
from tests.endurance.ground import NAME, UNBRAKED
from tests.rig.worker import block

BRANCH = f"perpetuum/{NAME}"
MOST_LIVES = 400
WORK = {
    "moving the branch": ("_move_branch", 6),
    "taking a red landing back": ("_take_back", 6),
    "the rest of a landing": ("_land", 0.5),
    "leaving an item": ("leave", 2),
    "carrying earlier work": ("carry_earlier_work", 2),
    "making a worktree ready": ("begin", 0.5),
    "clearing up": ("clear_up", 1),
    "a commit": ("keep", 1),
    "turns, gates and records": (None, 0.15),
}
CHECK = "! test -e bad && ! { test -e left && test -e right; } && ! grep -q '^[<=>]' list"
AGENT = f"""\
cat > /dev/null
item=$PERPETUUM_ITEM status=COMPLETE
case $(cat "$HOME/kinds/$item") in
  long) test -e "begun-$item" || status=IN_PROGRESS; echo 1 > "begun-$item" ;;
  clashes) {{ grep -v '^[<=>]' list; echo "$item"; }} | sort -u > "$HOME/list-$item"; cp "$HOME/list-$item" list ;;
  left) if test -e right; then rm -f left; else touch left; fi ;;
  right) if test -e left; then rm -f right; else touch right; fi ;;
  fails) mkdir "$HOME/kinds/failed-$item" 2>/dev/null && touch bad || rm -f bad ;;
esac
test $status = COMPLETE && echo "$item" > "done-$item"
echo '{block("@")}' | sed "s/@/$status/"
"""
KINDS = ("plain", "long", "clashes", "clashes", "left", "right", "fails")


def run(ground):
    total = ground.size(25, 1000)
    assassin, counts = Assassin(ground.random, total, WORK), Counter()
    while assassin.left:
        night = Night(ground.repository("echo 0 > list"), ground.script("agent", AGENT), ground.root / "home")
        night.plan(ground.random.sample(KINDS, len(KINDS)))
        for _ in range(MOST_LIVES):
            survived = night.go(assassin, workers=ground.random.randint(1, 4))
            night.check()
            if survived:
                break
        night.check_the_end()
        counts.update({"loops": 1, "items": len(night.kinds)})
        counts.update({"items sent back": len(night.repo.events(on.SentBack))})
    yield "kills", f"{total:,}"
    yield "where they landed", ", ".join(f"{work} {assassin.tally[work]}" for work in WORK)
    yield from counts.items()


class Night:
    """One backlog. The owner has uncommitted work, and never removes a lock."""

    def __init__(self, repo, agent, home):
        self.repo, self.agent, self.home, self.kinds, self.said = repo, agent, home, {}, ""
        repo.sh(f"rm -rf '{home}/kinds'; mkdir '{home}/kinds'; echo mine >> list; echo mine > notes")
        self.owners, self.green = self._owners_checkout(), set()

    def plan(self, kinds):
        (self.home / "plan.md").write_text("".join(f"- [ ] Item {self._next(kind)}\n" for kind in kinds))
        self.repo.perpetuum("import", self.home / "plan.md", "--mode", "backlog", "--name", NAME)

    def add(self, kind):
        self.repo.perpetuum("nudge", f"ADD: Item {self._next(kind)}")

    def _next(self, kind):
        self.kinds[item := f"P{len(self.kinds) + 1}"] = kind
        (self.home / "kinds" / item).write_text(kind)
        return item

    @property
    def state(self):
        return self.repo.loop().state

    def go(self, assassin, workers, limit=0):
        """Whether the runner came to an end by itself."""
        if self.state.reason == "completed":
            return True
        options = ("--workers", workers, "--max-iterations", limit, "--check", CHECK, "--agent-command", self.agent)
        process = assassin.run("runner", lambda: self.repo.execute("run", "--name", NAME, *options, *UNBRAKED[:4]))
        self.said = process.output[-3000:] if process else ""
        assert process is None or process.status in (0, 3), f"{self.repo.root}: {self.state.why} {self.said}"
        return process is not None

    @property
    def landed(self):
        return self.repo.sh(f"git log --format='%(trailers:key=Perpetuum-Item,valueonly)' {BRANCH}").split()

    def check(self):
        repo, state, where = self.repo, self.state, self.repo.root
        assert self._owners_checkout() == self.owners, where
        if state.worker.position is None:
            return
        for tip in set(repo.sh(f"git rev-list --walk-reflogs {BRANCH}").split()) - self.green:
            repo.sh(f"cd \"$(mktemp -d '{self.home}/tip-XXXXXX')\"; git -C '{where}' archive {tip} | tar x; {CHECK}")
            self.green.add(tip)
        landed = self.landed
        assert len(set(landed)) == len(landed), (where, landed)
        done = {unit.id for unit in state.plan.units if unit.status == "done"}
        assert done <= set(landed) <= done | set(state.merge.items if state.merge else ()), (where, done, landed)
        for item, work in state.items.items():
            assert not work.closing or repo.sh(f"git show {work.head}:done-{item}") == item, where
        numbers = [each.iteration.number for each in repo.events(on.Concluded)]
        assert (len(set(numbers)), len(numbers), state.damaged_lines) == (state.iterations, state.iterations, 0), where

    def check_the_end(self):
        repo, state, where = self.repo, self.state, self.repo.root
        assert state.reason == "completed", (where, state.why, self.said)
        wanted = {unit.id for unit in state.plan.units if unit.status != "skipped"}
        assert set(self.landed) == wanted, where
        files, listed = (
            repo.sh(f"git {how}").split() for how in (f"ls-tree --name-only {BRANCH}", f"show {BRANCH}:list")
        )
        assert {name[5:] for name in files if name.startswith("done-")} == wanted, where
        assert {name[6:] for name in files if name.startswith("begun-")} == self._of_kind("long") & wanted, where
        assert set(listed) - {"0"} == self._of_kind("clashes") & wanted, where
        finished, sent_back = (len(repo.events(kind)) for kind in (on.Finished, on.SentBack))
        assert finished - sent_back <= len(self.kinds), f"{where}: a finished item was worked on again"
        assert "error" not in repo.sh("git fsck --no-dangling 2>&1; git pack-refs --all"), where
        repo.perpetuum("status")
        assert len(repo.sh("git worktree list").splitlines()) == 2, where
        left = repo.sh(f"git branch --format='%(refname:short)' --list '{BRANCH}.*'").split()
        assert wanted.isdisjoint(name.rpartition(".")[2] for name in left), (where, left)

    def _of_kind(self, kind):
        return {item for item, its in self.kinds.items() if its == kind}

    def _owners_checkout(self):
        return self.repo.sh("git rev-parse HEAD; git ls-files --stage; git status --porcelain; cat list notes")
