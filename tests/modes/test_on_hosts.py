"""The modes on the real hosts, in a session and in the runner."""

import json
import re

import pytest

from tests.rig import Say, Shell, Tool
from tests.rig.fixtures import mainly_on

DONE = "---PERPETUUM_STATUS---\nSTATUS: COMPLETE\nSUMMARY: {}\n---END_PERPETUUM_STATUS---"


def latest_brief(request):
    return re.split(r"perpetuum (?:iteration \d+|(?:planner|judge)\S+ turn)", request.text)[-1]


def explorer(desk):
    def policy(request):
        brief = latest_brief(request)
        if "Plan the next work" in brief:
            return Say(json.dumps({"items": [f"Write {name}" for name in "ab" if not (desk.repo / name).exists()]}))
        name = re.search(r"Work only on \w+: Write (\w)", brief)[1]
        return Say(DONE.format(f"Write {name}")) if request.after_tool else Shell(f"echo hello > {name}")

    return policy


def verifier(request):
    brief = latest_brief(request)
    if "Draw up the acceptance criteria" in brief:
        return Say(json.dumps({"criteria": ["The README says demo", "The README says licence"]}))
    word, proof = re.search(r"disprove \w+: The README says (\w+)", brief)[1], re.search(r"\S+/proof\.md", brief)[0]
    if not request.after_tool:
        return Shell(f"echo count=$(grep -c {word} README.md) | tee {proof}")
    verdict = "pass" if "count=1" in request.fresh else "fail"
    return Say(json.dumps({"verdict": verdict}) + "\n" + DONE.format(f"Look for {word}"))


def deliverer(request):
    brief = latest_brief(request)
    if "State its goal" in brief:
        return Say(json.dumps({"goal": ["The file a exists"]}))
    if "Cut what this stage" in brief:
        return Say(json.dumps({"tickets": ["Write a"]}))
    if "Work only on ticket" in brief:
        proof = re.search(r"\S+/proof\.md", brief)[0]
        return Say(DONE.format("Write a")) if request.after_tool else Shell(f"echo hello | tee a {proof}")
    return Say(json.dumps({"verdict": "accept", "reason": "It is there."}))


def judged(policy):
    verdict = {"verdict": "accept", "reason": "It is sound."}

    def with_judge(request):
        if not re.search("You judge one change|An agent claims", request.text):
            return policy(request)
        answers_by_tool = request.host == "claude" and not request.after_tool
        return Tool("StructuredOutput", verdict) if answers_by_tool else Say(json.dumps(verdict))

    return with_judge


def run(desk, host, driver, task, mode):
    if driver == "session":
        desk.install(host)
        done = desk.prompt(host, f"{'/' if host == 'claude' else '$'}perpetuum:loop {task} --mode {mode}")
    else:
        allow = ("--allow", "Bash") if host == "claude" else ()
        done = desk.run("perpetuum", "run", task, "--mode", mode, "--host", host, *allow)
    return json.loads(desk.must("perpetuum", "status", "--json")), done.stdout + done.stderr


def drivers(**short):
    """Each host with each driver. Without --all a host has the one named here, and the other in another mode."""
    cases = [
        pytest.param(host, driver, marks=() if driver == short[host] else pytest.mark.long)
        for host in short
        for driver in ("session", "runner")
    ]
    return pytest.mark.parametrize(("host", "driver"), cases)


@drivers(claude="session", codex="runner")
def test_explore(host, driver, desk, model):
    model.policy = judged(explorer(desk))
    status, output = run(desk, host, driver, "Write the files a and b", "explore")
    assert (status["reason"], status["iterations"]) == ("completed", 2), output
    assert desk.must("git", "log", "--format=%s").splitlines() == ["Write b", "Write a", "start"]


@drivers(claude="runner", codex="session")
def test_verify(host, driver, desk, model):
    model.policy = judged(verifier)
    status, output = run(desk, host, driver, "The README says demo and licence", "verify")
    assert (status["reason"], [unit["status"] for unit in status["plan"]]) == ("blocked", ["done", "failed"]), output
    assert "count=0" in desk.must("perpetuum", "report")


@mainly_on("claude")
def test_a_session_hands_a_delivery_to_fresh_processes(host, desk, model):
    model.policy = judged(lambda request: deliverer(request) if latest_brief(request) != request.text else Say("ok"))
    desk.install(host)
    allow = " --allow Bash" if host == "claude" else ""
    done = desk.prompt(host, f"{'/' if host == 'claude' else '$'}perpetuum:loop Write a --mode deliver{allow}")

    def status():
        return json.loads(desk.must("perpetuum", "status", "--json"))

    assert desk.awaits(lambda now: now["state"] in ("ended", "paused"), 180), done.stdout + done.stderr
    assert (status()["reason"], status()["verified"]) == ("completed", True), desk.must("perpetuum", "status")
    assert desk.must("git", "log", "--format=%s").splitlines() == ["Write a", "start"]
    (acceptance,) = [request for request in model.requests if "Rule on ticket" in request.text]
    assert "> hello" in acceptance.text and "Work only on ticket" not in acceptance.text
