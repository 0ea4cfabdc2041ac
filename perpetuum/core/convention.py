"""How a repository words its commits, as commitlint's configuration or the recent subjects show it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from perpetuum.core.text import one_line

LONGEST_LINE = 100
FEWEST_SUBJECTS = 3
TYPES = ("feat", "fix", "perf", "refactor", "test", "docs", "build", "ci", "style", "chore", "revert")
_TYPED = rf"(?:{'|'.join(TYPES)})(?:\(.+?\))?!?: "
_OTHER_SHAPES = (
    r"\[?[A-Z][A-Z0-9]+-\d+\b",  # A ticket.
    r"\[[^\]]+\] ",
    r"[\w./*,{} -]{1,40}: ",  # The part that changed.
    r":\w+: |[\u2190-\u2bff\U0001f300-\U0001faff]",
)


class Convention(NamedTuple):
    types: tuple[str, ...] = ()
    """Of Conventional Commits. Empty where the repository does not use them."""
    scopes: tuple[str, ...] = ()
    needs_scope: bool = False
    lower_case: bool = False
    """A linter wants no capital after the type, and no full stop."""
    longest_subject: int = LONGEST_LINE
    longest_line: int = LONGEST_LINE
    example: str = ""
    """A recent subject, of a shape that most of them share."""

    def own_subject(self, words: str) -> str:
        """For a commit that perpetuum words itself."""
        if not self.types:
            return words
        kind = next(each for each in ("chore", "build", "refactor", self.types[0]) if each in self.types)
        scope = f"({(*self.scopes, 'perpetuum')[0]})" if self.needs_scope else ""
        return f"{kind}{scope}: {words[0].lower()}{words[1:]}"

    def tidied(self, subject: str) -> str:
        """With what needs no judgement put right. Which type a change has is for its author to say."""
        if not self.lower_case:
            return subject
        start = r"^(\w+(?:\(.+?\))?!?: )([A-Z][a-z]*\b)"
        return re.sub(start, lambda found: found[1] + found[2].lower(), subject).rstrip(". ") or subject


def of_commitlint(config: str) -> Convention:
    """`config` is JavaScript, JSON or YAML. It is read and not run, so only rules that are written out count."""
    config = re.sub(r"(?m)(?:^|\s)(?://|#).*", "", config)
    is_angular, is_conventional = "config-angular" in config, "config-conventional" in config
    inherited = tuple(each for each in TYPES if is_conventional or (is_angular and each != "chore"))
    lines = [_limit(config, f"{part}-max-line-length", LONGEST_LINE) for part in ("body", "footer")]
    return Convention(
        types=_listed(config, "type-enum") or inherited,
        scopes=_listed(config, "scope-enum"),
        needs_scope=_rule(config, "scope-empty", "never") is not None,
        lower_case=bool(inherited) and "subject-case" not in config and "subject-full-stop" not in config,
        longest_subject=_limit(config, "header-max-length", 72 if is_angular else LONGEST_LINE),
        longest_line=min(lines),
    )


def of_subjects(subjects: Sequence[str]) -> Convention:
    """Newest first."""
    for shape in (_TYPED, *_OTHER_SHAPES):
        alike = [subject for subject in subjects if re.match(shape, subject)]
        if len(alike) >= max(FEWEST_SUBJECTS, len(subjects) * 2 / 3):
            example = next((each for each in alike if len(each) <= 60), alike[0])
            return Convention(types=TYPES) if shape == _TYPED else Convention(example=one_line(example, 72))
    return Convention()


def _rule(config: str, name: str, when: str = "always") -> str | None:
    """The text from the value on, of a rule whose breach is an error."""
    found = re.search(rf"""{name}["']?\s*:[\s\[-]*(?:2|[\w.]*Error)[\s,"'-]*{when}["']?[\s,]*-?\s*""", config)
    return config[found.end() :] if found else None


def _limit(config: str, name: str, default: int) -> int:
    found = re.match(r"[1-9]\d+", _rule(config, name) or "")
    return int(found[0]) if found else default


def _listed(config: str, name: str) -> tuple[str, ...]:
    found = re.match(r"\[([^\].]*)\]|((?:-[ \t]+\S+\s*)+)", _rule(config, name) or "")
    return tuple(re.findall(r"[\w@][\w@/-]*", found[1] or found[2] or "")) if found else ()
