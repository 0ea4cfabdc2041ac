"""What the owner asked for. It is frozen at the start, and only the owner's commands change it."""

import warnings
from datetime import datetime, timedelta
from typing import Literal

from pydantic import Field

from perpetuum.core.pull_requests import Destination
from perpetuum.core.record import FIRST_FORMAT, Record

SETTINGS_FILE = "perpetuum.toml"
PROJECT_FOLDER = "perpetuum.d"
"""A project's own `recipes/` and `prompts/`."""
EVERY_TICK = timedelta(milliseconds=1)
"""The interval of a loop that `tick` started with no trigger: a cycle is due whenever it is called."""

Host = Literal["claude", "codex", "opencode"]

# Each setting has its option's name, and nothing calls pydantic's deprecated method of the same.
warnings.filterwarnings("ignore", 'Field name "copy" in "Settings" shadows', UserWarning)


class Settings(Record):
    """Every option. Each field is a command-line option and a key of perpetuum.toml; 0 means no limit."""

    task_file: str | None = None
    completion_promise: str | None = None
    mode: Literal["task", "explore", "verify", "deliver", "backlog"] = "task"
    recipe: str | None = None
    input: tuple[str, ...] = ()
    profile: str | None = None
    fix: bool = False
    name: str | None = None

    workers: int = 1
    tickets: str | None = None
    pr: bool = False
    fleet: str | None = None
    fleet_remote: str | None = None
    """None stands for origin."""

    max_iterations: int = 0
    max_time: timedelta = timedelta(0)
    max_tokens: int = 0
    max_cost: float = 0
    check_in: int = 0

    stall_after: int = 5
    max_per_hour: int = 100
    session_expiry: timedelta = timedelta(hours=24)
    auto_resume: bool = False

    check: tuple[str, ...] = ()
    final_check: tuple[str, ...] = ()
    hidden: str | None = None
    check_timeout: timedelta = timedelta(minutes=10)
    junit: str | None = None
    allow_test_removal: bool = False
    allow_test_changes: bool = False
    copy: tuple[str, ...] = ()  # type: ignore[assignment]
    no_clean_copy: bool = False
    protect: tuple[str, ...] = ()
    scope: tuple[str, ...] = ()
    max_files: int = 0
    repairs: int = 2
    permit: tuple[str, ...] = ()

    metric: str | None = None
    minimize: bool = False
    maximize: bool = False
    min_delta: float = 0
    target: float | None = None
    plateau: int = 0

    judge: Literal["never", "done", "always"] | None = None
    """None leaves it to the driver: never in a session, always in the runner."""
    judge_host: Host | None = None
    judge_model: str | None = None
    judge_effort: str | None = None

    branch: str | None = None
    worktree: bool = False
    setup: str | None = None
    dir: str | None = None
    """From the checkout's top folder."""
    signoff: bool = False

    sandbox: bool = False
    allow_domain: tuple[str, ...] = ()
    allow_write: tuple[str, ...] = ()

    host: Host | None = None
    model: str | None = None
    planner_model: str | None = None
    effort: str | None = None
    fallback: tuple[str, ...] = ()
    allow: tuple[str, ...] = ()
    host_arg: tuple[str, ...] = ()
    agent_command: str | None = None
    agent_acp: str | None = None
    turn_timeout: timedelta = timedelta(hours=1)
    idle_timeout: timedelta = timedelta(minutes=15)

    every: timedelta = timedelta(0)
    cron: str | None = None
    when: str | None = None
    poll: timedelta = timedelta(minutes=5)
    webhook: int | None = None

    notify: tuple[str, ...] = ()
    notify_command: str | None = None

    @property
    def triggered(self) -> bool:
        return bool(self.every or self.cron or self.when or self.webhook)

    @property
    def own_agent(self) -> str | None:
        """The name that stands for a host, where the owner has given a command in its place."""
        return "command" if self.agent_command is not None else "acp" if self.agent_acp is not None else None

    @property
    def has_checks(self) -> bool:
        return bool(self.check or self.final_check)

    @property
    def in_slots(self) -> bool:
        """Each item is worked in a worktree of its own, and only a finished one lands or is handed over."""
        is_shared_out = self.workers > 1 or self.fleet is not None
        return self.worktree and (is_shared_out or self.mode == "backlog" or (self.pr and self.mode == "explore"))

    @property
    def hands_over_items(self) -> bool:
        """Each as a pull request of its own. With --pr, the other modes open one for the whole loop."""
        return self.pr and self.in_slots and self.mode in ("backlog", "explore")

    @property
    def only_ticked(self) -> bool:
        return self.every == EVERY_TICK

    def judging(self, driver: str) -> str:
        return self.judge or ("never" if driver == "session" else "always")


class Contract(Record):
    format: int = FIRST_FORMAT
    name: str
    task: str
    settings: Settings
    sources: dict[str, str] = Field(default_factory=dict)
    """Where each setting that is not a default came from."""
    prompts: dict[str, str] = Field(default_factory=dict)
    """Every prompt and profile by content, so that an update never changes a running loop."""
    git_dir: str = "."
    """The checkout's git directory, relative to the common one, so that a repository may move."""
    started_from: str = ""
    """The owner's branch, such as `main`, when a loop with a branch of its own first ran."""
    created_at: datetime
    destination: Destination | None = None
    four_rules: bool = False
    """It is verified by the four rules of docs/verified.md. A loop from before them goes on without."""
