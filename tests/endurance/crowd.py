"""Many loops at once in worktrees of one repository, while `status`, `nudge` and `cancel` race them."""

import json
import subprocess
import time
from collections import Counter, defaultdict

from perpetuum.core.events import Concluded, Ended, TurnStarted
from tests.endurance.ground import UNBRAKED
from tests.rig.worker import block

RACERS = 4
PACKING_CHANCE = 0.05
AGENT = f"""\
read -r _ _ n _
n=${{n%%[!0-9]*}}
touch "$HOME/arrived/${{PWD##*/}}"
while [ ! -e "$HOME/go" ]; do sleep 0.2; done
echo "${{PWD##*/}}" > "step$n"
if [ $((n % 3)) = 0 ]; then touch bad; fi
echo '{block()}'
"""


def run(ground):
    size, iterations, repo = ground.size(5, 20), ground.size(4, 15), ground.repository()
    repo.sh("echo mine > README.md; echo mine > notes; mkdir ~/arrived")
    before, home = repo.sh("git status --porcelain; git rev-parse HEAD"), ground.root / "home"
    names = [f"loop{number}" for number in range(size)]
    doomed = {name: ground.random.randrange(1, iterations) for name in ground.random.sample(names, size // 2)}
    options = ("--worktree", "--agent-command", ground.script("agent", AGENT), "--check", "! test -e bad", *UNBRAKED)
    runners = {
        name: repo.start("run", "Work", "--name", name, "--max-iterations", iterations * (name not in doomed), *options)
        for name in names
    }
    while len(list((home / "arrived").iterdir())) < size:
        assert not (early := [each.output for each in runners.values() if each.poll()]), early
        time.sleep(0.1)
    (home / "go").touch()
    race = Race(ground.random, repo, doomed)
    while running := [name for name, runner in runners.items() if not runner.poll()]:
        race.go_on(running)
    race.finish()

    for name, runner in runners.items():
        assert runner.status == (130 if name in doomed else 3), f"{name}: {runner.output[-2000:]}"
        _check(repo, name, race.nudges[name])
        assert name in doomed or repo.loop(name).state.iterations == iterations
    assert repo.sh("git status --porcelain; git rev-parse HEAD") == before
    assert "error" not in repo.sh("git fsck --no-dangling 2>&1")
    yield "loops at once", f"{size}, of which {len(doomed)} were cancelled"
    yield "iterations", sum(repo.loop(name).state.iterations for name in names)
    yield "racing commands", ", ".join(f"{count} {command}" for command, count in race.tally.items())


class Race:
    def __init__(self, random, repo, doomed):
        self.random, self.repo, self.doomed = random, repo, dict(doomed)
        self.packer = None
        self.under_way, self.tally, self.seen, self.nudges = [], Counter(), Counter(), defaultdict(list)

    def go_on(self, running):
        self.under_way = [each for each in self.under_way if not self._judge(*each)]
        if self.packer is None or (self.packer.poll() is not None and self.random.random() < PACKING_CHANCE):
            # Git does this by itself now and then. It locks the shared refs and moves the objects.
            self.packer = subprocess.Popen(["git", "gc", "--quiet"], cwd=self.repo.root, stderr=subprocess.DEVNULL)
            self.tally["git gc"] += 1
        if len(self.under_way) >= RACERS:
            time.sleep(0.02)
            return
        name = self.random.choice(running)
        command = self.random.choice([("status", "--json"), ("nudge", f"note-{name}-{self.tally.total()}-end")])
        if name in self.doomed and self.repo.loop(name).state.iterations >= self.doomed[name]:
            command = ("cancel",)
            del self.doomed[name]
        self.tally[command[0]] += 1
        self.under_way.append((name, command, self.seen[name], self.repo.start(*command, "--name", name)))

    def finish(self):
        self.packer.wait()
        for each in self.under_way:
            each[-1].wait()
            self._judge(*each)

    def _judge(self, name, command, seen_before, process):
        if not process.poll():
            return False
        assert process.status == 0, f"{command} for {name}: {process.output}"
        if command[0] == "nudge":
            self.nudges[name].append(command[1])
        elif command[0] == "status":
            status = json.loads(process.output)
            assert status["state"] in ("running", "ended"), status
            assert status["kept"] + status["rejected"] >= status["iterations"] >= seen_before, status
            self.seen[name] = max(self.seen[name], status["iterations"])
        return True


def _check(repo, name, nudges):
    loop, branch = repo.loop(name), f"perpetuum/{name}"
    state, numbers = loop.state, list(range(1, loop.state.iterations + 1))
    kept = [number for number in numbers if number % 3]
    assert [each.iteration.number for each in repo.events(Concluded, name)] == numbers, name
    assert (repo.committed_iterations(branch), state.kept, state.damaged_lines) == (kept, len(kept), 0), name
    assert repo.sh(f"git grep -h '' {branch} -- 'step*'").split() == [name] * len(kept), name
    assert isinstance(repo.events((TurnStarted, Ended), name)[-1], Ended), f"{name} took a turn after its end"
    assert json.loads((loop.owner_folder / "status.json").read_text())["state"] == "ended", name
    answered = (path.with_name("brief.md").read_text() for path in loop.folder.glob("evidence/*/message.md"))
    delivered = "\n".join([*answered, *state.mail])
    assert not (wrong := [each for each in nudges if delivered.count(each) != 1]), f"Lost or repeated: {wrong}"
    assert not list(loop.place.git_dir.glob("[iH]*.lock")), name
