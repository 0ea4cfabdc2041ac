"""One recipe: a task, the settings that suit it, and what it needs from the owner."""

import re

from pydantic import ConfigDict, Field, field_validator

from perpetuum.core.contract import SETTINGS_FILE, Settings
from perpetuum.core.errors import Refused
from perpetuum.core.prompts import render
from perpetuum.core.record import Record

# Nothing here runs a command, widens a permission or sends data anywhere. Those are the owner's to name.
SETTABLE = frozenset(
    {"mode", "profile", "fix", "completion_promise", "judge", "worktree", "every", "cron", "poll"}
    | {"max_iterations", "max_time", "max_tokens", "max_cost", "check_in", "stall_after", "max_per_hour"}
    | {"check_timeout", "turn_timeout", "idle_timeout", "protect", "scope", "max_files", "repairs"}
    | {"minimize", "maximize", "min_delta", "target", "plateau"}
)
_VALUES = dict.fromkeys(("check", "metric", "when", "setup"), "CMD") | {"protect": "GLOB", "scope": "GLOB"}


class Recipe(Record):
    model_config = ConfigDict(extra="forbid")

    name: str
    source: str
    """The text of its file."""
    summary: str = Field(min_length=1)
    task: str = Field(min_length=1)
    """A template of the owner's `task` and `input`."""
    settings: dict[str, object] = Field(default_factory=dict)
    needs: dict[str, str] = Field(default_factory=dict)
    """What each is for, by `task`, by a setting's name, or by several joined with " or "."""
    inputs: dict[str, str] = Field(default_factory=dict)
    """What each `--input` is for. One without a default is needed."""
    defaults: dict[str, str] = Field(default_factory=dict)
    prompts: dict[str, str] = Field(default_factory=dict)

    @field_validator("settings")
    @classmethod
    def _only_harmless(cls, settings: dict[str, object]) -> dict[str, object]:
        for key in settings:
            if key not in Settings.model_fields:
                raise ValueError(f"{key!r} is not a setting. A recipe may set: {', '.join(sorted(SETTABLE))}")
            if key not in SETTABLE:
                raise ValueError(f"only the owner may set {key!r}. List it under [needs]")
        return settings

    @field_validator("needs")
    @classmethod
    def _only_known(cls, needs: dict[str, str]) -> dict[str, str]:
        for key in (key for need in needs for key in need.split(" or ")):
            if key != "task" and key not in Settings.model_fields:
                raise ValueError(f"{key!r} is neither `task` nor a setting. Other values go under [inputs]")
        return needs

    def needs_text(self) -> str:
        inputs = [_input_option(key) for key in self.inputs if key not in self.defaults]
        return ", ".join([*map(_option, self.needs), *inputs]) or "nothing"

    def task_for(self, task: str, settings: Settings) -> str:
        values = self.defaults | self._given(settings.input)
        missing = [f"{_option(need)}: {why}" for need, why in self.needs.items() if not _met(need, task, settings)]
        missing += [f"{_input_option(key)}: {why}" for key, why in self.inputs.items() if key not in values]
        if missing:
            lines = "".join(f"\n  {line}" for line in missing)
            raise Refused(
                f"The recipe {self.name} cannot start without:{lines}\n"
                f"Add that to the command. Options may also go in {SETTINGS_FILE}."
            )
        text = self.fill(task, values)
        return text if task.strip() in text else f"{text}\n\nThe owner adds:\n{task}"

    def globs_filled(self, settings: dict[str, object], inputs: tuple[str, ...]) -> dict[str, object]:
        """`settings` are the recipe's own, whose `scope` and `protect` may name its inputs."""
        values = dict.fromkeys(self.inputs, "") | self.defaults | self._given(inputs)
        return settings | {
            key: tuple(re.sub(r"/(\.?/)+", "/", render({key: glob}, key, input=values)) for glob in globs)
            for key in ("scope", "protect")
            if isinstance(globs := settings.get(key), tuple)
        }

    def fill(self, task: str, values: dict[str, str]) -> str:
        return render({"task": self.task}, "task", task=task, input=values)

    def _given(self, pairs: tuple[str, ...]) -> dict[str, str]:
        given = {}
        for pair in pairs:
            key, equals, value = (part.strip() for part in pair.partition("="))
            if not equals:
                raise Refused(f"--input {pair!r} has no value. Write it as --input KEY=VALUE.")
            if key not in self.inputs:
                known = f"It takes: {', '.join(self.inputs)}." if self.inputs else "It takes none."
                raise Refused(f"The recipe {self.name} has no input {key!r}. {known}")
            if value:
                given[key] = value
        return given


def _met(need: str, task: str, settings: Settings) -> bool:
    return any(task.strip() if key == "task" else _is_set(key, settings) for key in need.split(" or "))


def _is_set(key: str, settings: Settings) -> bool:
    return settings.target is not None if key == "target" else bool(getattr(settings, key))


def _option(need: str) -> str:
    keys = need.split(" or ")
    return " or ".join(
        "TASK" if key == "task" else f"--{key.replace('_', '-')} {_VALUES.get(key, '')}".strip() for key in keys
    )


def _input_option(key: str) -> str:
    return f"--input {key}=..."
