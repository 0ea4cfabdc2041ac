"""What a forge says of a pull request. All its text is a stranger's."""

from typing import Literal, NamedTuple

from perpetuum.core.pull_requests import PullState


class Pull(NamedTuple):
    number: int
    url: str
    state: PullState
    head: str
    """The commit."""
    base: str
    """The branch."""
    body: str


class Check(NamedTuple):
    name: str
    result: Literal["pending", "passed", "failed"]
    text: str = ""


class Review(NamedTuple):
    id: int
    author: str
    text: str
