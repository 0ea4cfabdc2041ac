import re
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from perpetuum.core.commit_message import commit_message
from perpetuum.core.convention import TYPES, Convention, of_commitlint, of_subjects
from perpetuum.core.hook_words import objection_in
from perpetuum.core.work import Iteration
from tests.rig.toolchains import node_modules

CONVENTIONAL = '{"extends": ["@commitlint/config-conventional"]}'
PIECES = [
    "word",
    "Perpetuum-Loop:",
    "---",
    "Signed-off-by: A",
    "x" * 130,
    "🎉" * 60,
    "日本",
    "\n",
    "\n\n",
    "\n- ",
    "\t",
]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=40).map(" ".join)


def message(summary, decisions="", folded=(), convention=None):
    at = datetime(2030, 1, 1, tzinfo=UTC)
    iteration = Iteration(
        number=7, label="7", started_at=at, outcome="kept", tree="t", summary=summary, decisions=decisions
    )
    return commit_message("main", iteration, folded, convention or Convention())


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(TEXTS, TEXTS, TEXTS)
def test_lines_are_short_no_word_is_lost_and_only_we_write_trailers(summary, decisions, folded):
    summary = " ".join(f"Do {summary}".split())
    text = message(summary, decisions.strip(), (folded,))
    assert max(len(line.encode("utf-16-le")) // 2 for line in text.splitlines()) <= 100
    assert re.findall(r"(?im)^(?:perpetuum-|signed-off|---).*", text) == [
        "Perpetuum-Loop: main",
        "Perpetuum-Iteration: 7",
    ]
    assert all(re.sub(r"\s", "", part) in re.sub(r"[\s>]", "", text) for part in (summary, decisions, folded))


def test_lists_hang_and_an_address_stays_whole():
    address = "https://example.com/" + "a" * 70
    lines = message("Do it", folded=(f"- {'word ' * 20}\nSee {address}",)).splitlines()
    assert lines[2:6] == ["-" + " word" * 14, " " + " word" * 6, "See", address]


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        (CONVENTIONAL, Convention(TYPES, lower_case=True)),
        (
            """export default { // 'header-max-length': [2, 'always', 20]
              rules: {'type-enum': [RuleConfigSeverity.Error, 'always', [
                'add',  // A feature
                'fix']], "header-max-length": [2, "always", 60], 'body-max-line-length': [1, 'always', 50]}}""",
            Convention(("add", "fix"), longest_subject=60),
        ),
        (
            "rules:\r\n  type-enum:\r\n    - 2\r\n    - always\r\n    - - add\r\n      - fix\r\n"
            "  scope-enum: [2, always, [api, web-ui]]\r\n  scope-empty: [2, never]\r\n",
            Convention(("add", "fix"), ("api", "web-ui"), needs_scope=True),
        ),
        ("module.exports = {extends: ['gitmoji']}", Convention()),
    ],
)
def test_commitlints_rules_are_read(config, expected):
    assert of_commitlint(config) == expected


@pytest.mark.parametrize(
    ("subjects", "expected"),
    [
        (["feat(a): one", "fix!: two", "chore: three", "1.0.0"], Convention(TYPES)),
        (["net/http: one", "all: two", "os: three"], Convention(example="net/http: one")),
        (["AB-1 One", "AB-2 Two", "[AB-3] Three"], Convention(example="AB-1 One")),
        (["fix: one", "fix: two"], Convention()),
        (["fix: one", "fix: two", "fix: three", "Add four", "Add five"], Convention()),
    ],
)
def test_a_shape_counts_if_most_recent_subjects_have_it(subjects, expected):
    assert of_subjects(subjects) == expected


@pytest.mark.parametrize(
    ("output", "quote"),
    [
        ("Name a ticket.\nhusky - commit-msg script failed (code 1)", "Name a ticket."),
        ('Bad subject "Fix an error"', 'Bad subject "Fix an error"'),
        (
            "a.....Passed\nruff.....Failed\n- hook id: ruff\n- exit code: 1\n\n"
            "f.py:1:8: F401 unused\n |\n1 | import os\nHint",
            "ruff... Failed / f.py:1:8: F401 unused",
        ),
        ("⧗ input: Fix an error\n✖ type may not be empty\n✖ found 1 problems, 0 warnings", "✖ type may not be empty"),
    ],
)
def test_the_objection_is_quoted_and_is_the_same_for_another_message(output, quote):
    first, second = objection_in(output, "Fix an error"), objection_in(output.replace("Fix an error", "b"), "b")
    assert (first.quote, first.fingerprint) == (quote, second.fingerprint)


def test_the_worker_hears_of_a_convention_only_where_there_is_one(shop):
    shop.begin()
    assert "\nSUMMARY: commit subject\nDECISIONS" in shop.brief


def test_the_owners_style_outlasts_the_loops_own_commits(shop):
    shop.sh('for part in net os io; do git commit -q --allow-empty -m "$part: tidy up"; done')
    shop.begin()
    for number in range(3):
        shop.keeps(f"echo {number} > a", "Plain words")
    assert '\nSUMMARY: commit subject, in the style of "io: tidy up"\nDECISIONS' in shop.brief


def test_real_commitlint_accepts_every_kind_of_commit(shop):
    packages = node_modules("@commitlint/cli", "@commitlint/config-conventional")
    (shop.root / "node_modules").symlink_to(packages)
    shop.commit({".commitlintrc.json": CONVENTIONAL, ".gitignore": "node_modules\n"})
    start, long_name = shop.sh("git rev-parse HEAD"), "n" * 120
    shop.write({long_name: "mine\n"})
    shop.begin(signoff=True)
    assert 'SUMMARY: commit subject, as "feat|fix|' in shop.brief
    shop.keeps(f"echo agent >> {long_name}", "")
    shop.keeps("echo 2 > b", f"feat(parser): Read {'quoted fields, ' * 10}too.")
    shop.keeps(f"echo 3 > b; git commit -qam 'fix: Mend it.' -m 'Closes #1 {'🎉 word ' * 40}'", "")
    shop.sh(f"{packages}/.bin/commitlint --from {start} >&2")
    assert shop.subjects()[:4] == [
        "fix: mend it",
        "feat(parser): read" + " quoted fields," * 4 + " quoted fields…",
        "chore: iteration 1",
        "chore: save the owner's uncommitted work",
    ]
    signers = shop.sh(f"git log --format='%(trailers:key=Signed-off-by,valueonly,separator=%x2C)' {start}..")
    assert signers.splitlines() == ["Owner <owner@example.com>"] * 4


def test_a_package_is_named_and_the_briefs_files_are_found_from_it(project):
    project.commit({"packages/a/x": ""})
    agent = project.agent('write("seen", Path(found(r"text is in (\\S+)\\.")).read_text()); report("COMPLETE", "Do")')
    project.perpetuum("run", task := "word " * 1000, "--dir", "packages/a", *agent)
    assert (project.root / "packages/a/seen").read_text().strip() == task.strip()
    assert project.briefs(
        f"Work in packages/a, where the checks run. That path and others here start at {project.root}."
    )
