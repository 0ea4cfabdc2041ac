"""What stands behind the word "verified", and the changes to the owner's tests that it may wait for."""

from perpetuum.core.record import Part

AWAITS_APPROVAL = "A change to your tests awaits your approval: answer its question with yes or no."
NOTHING_TO_CHECK = "To have it verified, add --check or --judge."


class Assurance(Part):
    """What the gate could show of one tree, on a claim that all the work is done."""

    tree: str
    shown: tuple[str, ...] = ()
    lacking: str = ""
    """Why that falls short of verified, with the cure."""
    doubt: str = ""
    """What the agent has to put right first."""
    weakened: tuple[str, ...] = ()
    """Tests of the owner's that have lost assertions."""


FOR_ALL_OF_IT = "For all of it: "


class DeclaredChange(Part):
    """A change that the agent gave a reason for, after which tests no longer pass as the owner left them."""

    tests: tuple[str, ...]
    """The first few, or the check where it names none."""
    reason: str
    diff: str
    before: str
    after: str
    """The tree of the owner's tests, without the change and with it."""
    is_measure: bool = False
    """The tests failed at the start, so they are what the task is measured by. No judge can approve that."""
    judge_approved: bool = False

    @property
    def is_cut(self) -> bool:
        """`diff` is only its start, and ends in a line that says so."""
        return self.diff.rpartition("\n")[2].startswith(FOR_ALL_OF_IT)

    def diff_command(self, git: str) -> str:
        return f"{git} diff {self.before[:12]} {self.after[:12]}"


def in_words(test: str) -> str:
    """A package that does not build is known by a pattern, such as `calc/*.go`."""
    return f"the build of the tests in {test}" if "*." in test and "::" not in test else test
