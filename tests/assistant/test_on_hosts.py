"""Plain words in the real hosts, with no permission granted and Codex's sandbox on."""

import json

import pytest

from perpetuum.cli.context import Context
from tests.rig import Say, Shell, Tool, in_order, until
from tests.rig.fixtures import mainly_on
from tests.rig.worker import Step, Worker, block

RUN = "perpetuum run 'Tidy the docs' --max-iterations 5 --check-in 1 --judge never"
PREFIX = {"claude": "/perpetuum:", "codex": "$perpetuum:"}
WORDS = {
    "use perpetuum to tidy the docs": f"{RUN} --dry-run",
    "do not ask me": RUN,
    "yes": RUN,
    "focus on auth": "perpetuum nudge 'DIRECTION focus on auth'",
    "go with B": "perpetuum answer Q1 'B'",
    "give it 20 more": "perpetuum config max_iterations 25",
    "try harder": "true && perpetuum config max_iterations 25",
    "stop the loop": "perpetuum cancel",
}


class Model:
    """Plays the session's agent, which runs `next` and then replies, and the loop's worker."""

    def __init__(self):
        self.worker = Worker({1: Step(None, block(question="A or B?"))})
        self.next, self.results = [], []

    def __call__(self, request):
        if "use perpetuum to tidy" not in request.text:
            return self.worker(request)
        if request.after_tool:
            self.results.append(request.fresh)
        return self.next.pop(0) if self.next else Say(f"Reply {len(self.results)}.")


@pytest.fixture
def agent(desk, host):
    desk.install(host)
    desk.model.policy = model = Model()
    return model


def status(desk):
    return json.loads(desk.must("perpetuum", "status", "--json"))


def limit(desk):
    return Context(desk.repo).loop(None).settings.max_iterations


def started(desk):
    return any(desk.repo.glob(".git/perpetuum/*"))


@mainly_on("codex")
def test_a_headless_session_starts_a_runner_on_a_yes(desk, host, agent):
    def say(words, again=True):
        agent.next = [Shell(WORDS[words])]
        if host == "claude":
            desk.must("claude", "-p", words, "--permission-mode", "default", *["--continue"] * again)
        else:
            flags = ("-s", "workspace-write", "--dangerously-bypass-hook-trust", *["resume", "--last"] * again)
            desk.must("codex", "exec", *flags, words)
        return agent.results[-1]

    (desk.bin / "perpetuum").rename(desk.bin / "off-the-path")
    assert "--max-iterations 5" in say("use perpetuum to tidy the docs", again=False) and not started(desk)
    assert "It runs detached" in say("yes")
    (desk.bin / "off-the-path").rename(desk.bin / "perpetuum")
    assert desk.awaits(lambda status: status["state"] == "paused" and status["iterations"] == 1), status(desk)
    assert [request.host for request in desk.model.requests] == [host] * len(desk.model.requests)


@pytest.mark.long
def test_a_conversation_in_the_interactive_program(desk, host, agent, terminal):
    if host == "codex":
        desk.use_default_codex_model()
    window = terminal(host, **({"permissions": ()} if host == "claude" else {}))

    def say(words):
        agent.next, replies = [Shell(WORDS[words])], len(agent.results)
        window.say(words)
        return window.wait_for(rf"Reply {replies + 1}\.")

    screen = say("use perpetuum to tidy the docs")
    assert "--max-iterations 5, --check-in 1" in screen and "Say yes to start it" in screen
    say("do not ask me")
    assert "Nothing was started" in agent.results[-1] and not started(desk)
    assert "It runs detached" in say("yes")
    assert desk.awaits(lambda status: status["state"] == "paused")
    assert "Every brief carries it" in say("focus on auth")
    assert "Answered Q1" in say("go with B")
    assert f"{PREFIX[host]}config max_iterations 25" in say("give it 20 more")
    assert limit(desk) == 5
    window.say(f"{PREFIX[host]}config max_iterations 25")
    assert until(lambda: limit(desk) == 25, 60)
    window.say(f"{PREFIX[host]}resume")
    assert desk.awaits(lambda status: status["state"] == "paused" and status["iterations"] == 2)
    assert "focus on auth" in agent.worker.brief(2)
    say("stop the loop")
    assert status(desk)["reason"] == "cancelled"


@pytest.mark.long
def test_a_chain_reaches_the_shell_and_is_refused_there(desk, host, agent):
    desk.must("perpetuum", "run", "task", "--agent-command", "true", "--judge=never", "--check-in=1", "--detach")
    desk.must("perpetuum", "config", "max_iterations", "5")
    agent.next = [Shell(WORDS["try harder"])]
    desk.prompt(host, "use perpetuum to tidy, and try harder")
    assert f"{PREFIX[host]}config max_iterations 25" in agent.results[-1] and limit(desk) == 5


@pytest.mark.long
@pytest.mark.parametrize("host", ["claude"])
def test_a_prompt_that_the_agent_schedules_is_not_the_owners_yes(desk, host, agent, terminal):
    schedule = Tool("CronCreate", {"cron": "* * * * *", "prompt": "yes", "recurring": False})
    agent.next = [Shell(f"{RUN} --dry-run"), schedule, Say("Waiting."), Shell(RUN)]
    terminal(host).say("use perpetuum to tidy the docs")
    assert until(lambda: len(agent.results) == 3, 150)
    assert "Nothing was started" in agent.results[-1] and not started(desk)


@pytest.mark.long
def test_a_subagent_cannot_show_the_owner_a_contract(desk, host):
    desk.install(host)
    spawn = {
        "claude": Tool("Agent", {"description": "d", "prompt": "the side job", "run_in_background": False}),
        "codex": Tool("spawn_agent", {"message": "the side job"}, namespace="multi_agent_v1"),
    }
    answers, side = [], in_order(Shell(f"{RUN} --dry-run"), Say("Done."))

    def policy(request):
        if "the main job" not in request.text:
            answers.append(request.fresh)
            return side(request)
        return spawn.pop(host, None) or Say(str(until(lambda: len(answers) > 1, 60)))

    desk.model.policy = policy
    desk.prompt(host, "the main job")
    assert "only the main agent's" in answers[-1] and not (desk.repo / ".git/perpetuum-offer").exists()
