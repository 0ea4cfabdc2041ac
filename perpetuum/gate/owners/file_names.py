"""What a file's name alone says about its part in the tests."""

import re
from pathlib import PurePosixPath

from perpetuum.core.file_kinds import CODE
from perpetuum.core.patterns import pattern

TEST_FOLDER = pattern(
    r"(?:^|/)(?:[Tt]ests?|__\w+__|testdata|test[-_](?:data|fixtures|helpers?|utils?|support)|testutils?|e2e|goldens?"
    r"|\w+[-_.][Tt]ests)/|^(?:testing|t|fixtures|snapshots|expected)/|(?:^|/)specs?/(?:fixtures|support)/"
)
TEST_CODE = pattern(
    r"(?:^|/)(?:tests?|test[-_][^/]*|[^/]*[-_.](?:tests?|spec|test-d)|[^/]*[a-z0-9](?:Tests?|IT)|test(?:util|helper)s?)"
    r"\.\w+$|(?:^|/)specs?/"
)
STANDS_ALONE = pattern(r"(?:^|/)test_[^/]*\.py$|_test\.py$|\.(?:test|spec)\.[cm]?[jt]sx?$")
TEST_DATA = pattern(r"\.(?:snap|golden|ambr)$|(?:^|/|[-_.])(?:expected|golden|approved)(?:[-_.][^/]*)?$", re.I)
SETTINGS = pattern(
    r"(?:^|/)(?:conftest\.py|\.?pytest\.(?:ini|toml)|tox\.(?:ini|toml)|noxfile\.py|\.coveragerc"
    r"|(?:site|user)customize(?:\.py|/.*)|[^/]*\.pth|[^/]*\.(?:dist|egg)-info/.*"
    r"|\.?ruff\.toml|\.flake8|\.?mypy\.ini|\.?pylintrc(?:\.toml)?|pyrightconfig\.json|\.isort\.cfg|\.bandit"
    r"|\.pre-commit-config\.ya?ml|(?:jest|vitest|playwright|cypress|ava)[.-](?:[\w-]+\.)*(?:config|setup|workspace)\.[\w.]+"
    r"|karma\.conf\.\w+|setupTests\.\w+|\.mocharc(?:\.\w+)?|\.(?:nyc|c8|tap|npm|shellcheck)rc(?:\.\w+)?|node\.config\.json"
    r"|\.(?:eslint|prettier|stylelint|oxlint)(?:rc|ignore)(?:\.\w+)?|(?:eslint|prettier|stylelint)\.config\.\w+"
    r"|biome\.jsonc?|\.golangci\.\w+|staticcheck\.conf|\.?(?:clippy|rustfmt)\.toml|\.cargo/config(?:\.toml)?"
    r"|nextest\.toml|CTest(?:Testfile|Custom|Config)\.cmake|\.mvn/\w+\.config|\.rspec|\.rubocop\.yml|phpunit\.xml[.\w]*)$"
)
STANDS_IN_FOR_A_TOOL = pattern(r"^(?:src/)?(?:_?pytest|unittest|doctest|pluggy|mypy|ruff|flake8|coverage)(?:\.py$|/)")
NAMED_FOR_CHECKING = pattern(
    r"test|check|verif|valid|lint|smoke|assert|accept|bench|eval|grade|score|measure|(?:\b|_)(?:ci|qa|spec)(?:\b|_)",
    re.I,
)
HELPER = pattern(r"help|support|util|common|check|assert|expect|matcher|harness|fixture|factor|mock|fake|stub", re.I)
SAMPLES = pattern(r"fixture|sample|cases|snapshot|baseline|reference|answer|vector|want|\.out$", re.I)


def is_code(path: str) -> bool:
    return bool(CODE.search(path))


def is_test(path: str) -> bool:
    """A test, or its helper, fixture, data or snapshot."""
    in_folder = TEST_FOLDER.search(path.replace("__pycache__/", ""))
    return bool(in_folder or (TEST_CODE if is_code(path) else TEST_DATA).search(path))


def is_test_code(path: str) -> bool:
    return is_code(path) and is_test(path)


def stem_of(path: str) -> str:
    return PurePosixPath(path).name.partition(".")[0]
