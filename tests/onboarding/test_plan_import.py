import json

import pytest

from perpetuum.core.errors import Refused
from perpetuum.onboarding.plan_import import FILE_BYTES

FIX_PLAN = """# Shop

## Low Priority
- [ ] Tidy the footer

## High Priority
- [ ] Take payments
  - Cards work
  - Refunds work
- [x] List goods

## Completed
- Create the project

## Notes
- Keep it small
"""
PRD = """# PRD: Shop

## Overview
Sell tea
online.

## Goals
- Be quick

## User Stories

### US-001: List goods
**Description:** As a buyer, I see what is sold.

**Acceptance Criteria:**
- [x] Prices show

### US-002: Take payments
**Priority:** 1
**Depends on:** US-001

#### Acceptance Criteria
- [x] Cards work
- [ ] Refunds work

## Functional Requirements
- FR-1: Show goods

## Non-Goals
- [ ] Coffee
"""
STORIES = {
    "project": "Shop",
    "description": "Sell tea",
    "userStories": [
        {"id": "US-1", "title": "List goods", "priority": 10, "passes": True, "acceptanceCriteria": ["Prices show"]},
        {"id": "US-2", "title": "Take payments", "priority": "2", "passes": "false", "depends_on": ["US-1"]},
    ],
}


def outline(plan):
    return [(unit.title, unit.status, *unit.criteria, *unit.depends_on) for unit in plan.units]


@pytest.mark.parametrize(
    "text",
    [
        FIX_PLAN,
        "\ufeff" + FIX_PLAN.replace("\n", "\r\n"),
        FIX_PLAN.replace("- ", "* ").replace("[x]", "[X]"),
        FIX_PLAN.replace("\n- ", "\n1. ").replace("  - ", "\t- "),
        FIX_PLAN.replace("## High Priority", "## 🔴 HIGH PRIORITY (now)").replace("## ", "### "),
        FIX_PLAN.replace("- [ ] Tidy the footer", "\x1b[1m- [ ] Tidy the footer\x1b[0m"),
        "---\ntitle: x\n---\n" + FIX_PLAN + "<!--\n- [ ] Example\n-->\n```\n- [ ] Example\n```\n",
    ],
)
def test_a_fix_plan(read, text):
    plan = read(text)
    assert outline(plan) == [
        ("Take payments", "pending", "Cards work", "Refunds work"),
        ("List goods", "done"),
        ("Tidy the footer", "pending"),
        ("Create the project", "done"),
    ]
    assert (plan.goal, plan.prose) == ("Shop", None)


@pytest.mark.parametrize(
    "text",
    [
        "# Shop\n## Low\n- Later\n## High\n- Sooner\n",
        "**Low priority**\n- [ ] Later\n\nHigh priority:\n- [ ] Sooner\n",
        "- [ ] Later (low priority)\n- [ ] [P0] Sooner\n",
        "- [ ] **Low**: Later\n- [ ] Sooner (priority: 1)\n",
        "- [ ] Later\n  Priority: 3\n- [ ] Sooner\n  - **Priority:** high\n",
        "- [ ] Sooner\n- [ ] Later (1)\n## Open questions\n- [ ] Which?\n",
        "# Shop\n## Priority Items\n- Sooner\n- Later\n## Notes\n- A remark\n",
    ],
)
def test_a_priority_is_kept_wherever_it_is_written(read, text):
    sooner, later = read(text).units
    assert "Sooner" in sooner.title and "Later" in later.title and not sooner.criteria


def test_the_bullets_of_a_fix_plan_need_no_boxes(read):
    text = "# Plan\nThe worst first.\n## Lexer\n- ~~Tabs~~\n- Quotes\n  Acceptance: they nest\n## Notes\n- A remark\n"
    assert outline(read(text, "@fix_plan.md")) == [("~~Tabs~~", "done"), ("Quotes", "pending", "they nest")]


def test_a_prd(read):
    plan = read(PRD)
    assert outline(plan) == [
        ("Take payments", "pending", "Done already: Cards work", "Refunds work", "P2"),
        ("List goods", "done", "Prices show"),
    ]
    assert plan.goal == "PRD: Shop: Sell tea online."
    assert "As a buyer, I see what is sold." in plan.bodies[plan.units[1].body]


def test_ralphs_json(read):
    plan = read("\ufeff" + json.dumps(STORIES), "prd.json")
    assert outline(plan) == [("Take payments", "pending", "P2"), ("List goods", "done", "Prices show")]
    assert plan.goal == "Shop: Sell tea"
    assert outline(read('[{"description": "Log in", "steps": ["Type"], "passes": false}]')) == [
        ("Log in", "pending", "Type")
    ]


def test_the_same_words_under_two_headings_are_two_items(read):
    plan = read("## API\n- [x] Write tests\n## Site\n- Forms\n  - [ ] Write tests\n")
    assert outline(plan) == [("API: Write tests", "done"), ("Forms: Write tests", "pending")]


def test_a_bare_list_is_a_plan_and_prose_is_left_to_the_planner(read):
    assert outline(read("1. One\n2. Two\n")) == [("One", "pending"), ("Two", "pending")]
    prose = "# Shop\n\nWe want to sell tea, because:\n- people like it\n"
    assert (read(prose).units, read(prose).prose) == ((), prose)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("- [ ] A\n- [~] B\n", "line 2: .* could mean"),
        ("- [ ] A\n- [x] a\n", "line 2: this repeats the item of line 1"),
        ("## Done\n- [ ] A\n", "line 2: .* no tick"),
        ("- [x] A\n  - [ ] B\n", "line 2: this is open"),
        ("- [ ] A\n<!--\n- [ ] B\n", "line 2: this comment"),
        ('{"userStories": [\n{"title": "A"},\n]}', "line 3: this is not valid JSON"),
        ('{"userStories": [\n{"title": "A", "passes": "maybe"}]}', "line 2: 'maybe'"),
        ('{"userStories": [\n\n{"passes": true}]}', "line 3: .*title"),
        ('[{"title": "A", "passes": true, "passes": false}]', "twice"),
        ('[{"title": "A", "dependsOn": ["Z"]}]', "depends on Z"),
        ('[{"id": 1, "title": "A", "dependsOn": [1]}]', "circle"),
        ('{"name": "x"}', "no stories"),
        ('[{"title": "A", "priority": NaN}]', "priority 'NaN' is unclear"),
        ("- A\n- B\0", "line 2: .* NUL"),
        (b"- caf\xe9", "not UTF-8"),
        (" \n", "empty"),
        pytest.param("x" * (FILE_BYTES + 1), "limit", id="size"),
        pytest.param("".join(f"- [ ] Step {number}\n" for number in range(501)), "501 open items", id="count"),
    ],
)
def test_what_is_ambiguous_or_bad_is_refused(read, text, message):
    with pytest.raises(Refused, match=message):
        read(text)
