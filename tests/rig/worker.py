"""A scripted worker for the real hosts: for each brief, one command and then a final message."""

import json
import re
from dataclasses import dataclass

from tests.rig.replies import Say, Shell, Tool

BRIEF = re.compile(r"perpetuum iteration (\d+)")


def block(status="IN_PROGRESS", summary="A step", **more):
    fields = "".join(f"{key.upper()}: {value}\n" for key, value in more.items())
    return f"---PERPETUUM_STATUS---\nSTATUS: {status}\nSUMMARY: {summary}\n{fields}---END_PERPETUUM_STATUS---"


@dataclass
class Step:
    """`action` is a shell command, any other reply, or None for a turn that only talks."""

    action: object = None
    message: str = block()


def progress(number):
    return Step(f"echo {number} > step{number}.txt", block(summary=f"Step {number}"))


def verdict(request, decision, reason="It is sound."):
    answer = {"verdict": decision, "reason": reason}
    if "StructuredOutput" not in request.tools or request.after_tool:
        return Say(json.dumps(answer))
    return Tool("StructuredOutput", answer)


def is_judge(request):
    return "You judge one change" in request.text or "An agent claims" in request.text


class Worker:
    """A model's policy. `steps` maps an iteration's number to its Step, or to a function that returns one."""

    def __init__(self, steps=None, default=progress, judge=lambda request: verdict(request, "accept")):
        self.steps, self.default, self.judge = steps or {}, default, judge
        self.briefs = []
        """What the host added before each turn, with the iteration's number."""
        self.results = []
        self._step = None

    def __call__(self, request):
        if request.wants_summary:
            return Say("<summary>Nothing worth keeping.</summary>")
        if is_judge(request):
            return self.judge(request)
        numbers = BRIEF.findall(request.fresh.rpartition("The perpetuum loop is paused")[2])
        if request.after_tool:
            self.results.append(request.fresh)
        if self._step and (request.after_tool or not numbers or "Checkpoint:" in request.fresh):
            step, self._step = self._step, None
            return Say(step.message) if isinstance(step.message, str) else step.message
        if not numbers:
            return Say("An answer that is not the loop's.")
        number = int(numbers[-1])
        self.briefs.append((number, request.fresh))
        step = self.steps.get(number, self.default)
        step = step(number) if callable(step) else step
        if step.action is None:
            return Say(step.message) if isinstance(step.message, str) else step.message
        self._step = step
        return Shell(step.action) if isinstance(step.action, str) else step.action

    @property
    def numbers(self):
        return [number for number, _ in self.briefs]

    def brief(self, number):
        return next(text for each, text in reversed(self.briefs) if each == number)
