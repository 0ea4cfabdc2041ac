"""One long headless session on each real host, whose scripted model reports a full context again and again."""

import json

from tests.rig import HOSTS, Desk, Model, Shell, loopback_only
from tests.rig.programs import programs
from tests.rig.worker import BRIEF, Step, Worker, block

TASK = "Paint the zebra"
PREFIX = {"claude": "/perpetuum:", "codex": "$perpetuum:"}
FULL_CONTEXT = 990_000
SECONDS_AN_ITERATION = 30

programs()  # npm needs the real environment, which the ground replaces.


def run(ground):
    total, gap = ground.size((7, 4), (200, 10))
    for host in HOSTS:
        # Claude Code gives up on a context that fills again at once, so these are some turns apart.
        filling = {start + ground.random.randint(1, gap - 3) for start in range(0, total, gap)}
        with loopback_only(), Model() as model, Desk(model) as desk:
            yield host, _session(desk, host, total, filling)


def _session(desk, host, total, filling):
    def step(number):
        tokens = FULL_CONTEXT if number in filling else 1000
        return Step(Shell(f"echo {number} > step.txt", input_tokens=tokens), block(summary=f"Step {number}"))

    desk.model.policy = worker = Worker(default=step)
    desk.install(host)
    desk.configure_codex(top="model_auto_compact_token_limit = 100000")
    (desk.root / "task.md").write_text(TASK)
    options = f"--task-file {desk.root}/task.md --check true --max-iterations {total} --max-per-hour 0"
    done = desk.prompt(host, f"{PREFIX[host]}loop {options}", timeout=120 + total * SECONDS_AN_ITERATION)

    numbers, requests = list(range(1, total + 1)), desk.model.requests
    assert worker.numbers == numbers, f"{worker.numbers}: {done.stdout[-1000:]}{done.stderr[-1000:]}"
    assert desk.must("git", "log", "--reverse", "--format=%s").splitlines()[1:] == [f"Step {n}" for n in numbers]
    status = json.loads(desk.must("perpetuum", "status", "--json"))
    assert (status["reason"], status["iterations"], status["kept"]) == ("max_iterations", total, total), status
    restored = [requests[at + 1].text for at, request in enumerate(requests) if request.wants_summary]
    assert [int(BRIEF.findall(text)[-1]) for text in restored] == sorted(filling)
    assert all(TASK in text and "---PERPETUUM_STATUS---" in text for text in restored)
    assert len(requests) == 2 * total + len(filling)
    assert 0 <= status["tokens"] - FULL_CONTEXT * len(filling) <= 1050 * len(requests), status["tokens"]
    sizes = [len(text.encode()) for text in restored]
    return (
        f"{total} iterations, {len(restored)} compactions, {len(requests)} model calls; "
        f"the conversation had {sizes[0]:,} bytes after the first compaction and {sizes[-1]:,} after the last"
    )
