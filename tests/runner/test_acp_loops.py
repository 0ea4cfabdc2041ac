"""Whole loops with an `--agent-acp`."""

import pytest

EVERY_ROLE = """
    def turn(text):
        update("usage_update", cumulativeUsage={"totalTokens": 100}, cost={"amount": 0.25, "currency": "USD"})
        if role == "judge":
            update("tool_call", toolCallId="unasked", kind="edit", title="Edit")
            Path("README.md").write_text("It did not ask.")
            return '{"verdict": "accept", "reason": "Sound."}'
        if role == "planner":
            return json.dumps({"items": [{"title": "Add a file"}] if first_time("plan") else []})
        if ask("execute", "git push origin main") != "allow_once":
            Path("feature").touch()
        return block("COMPLETE", "Add a file")
"""


def test_it_plans_works_and_judges_each_with_its_model(project):
    models = "--model", "small", "--planner-model", "big", "--effort", "low", "--judge-effort", "high"
    options = "--mode", "explore", "--allow", "Bash", "--max-iterations", "1", "--max-cost", "5"
    printed = project.perpetuum("run", "Improve it", *project.acp_agent(EVERY_ROLE), *models, *options, exits=3)
    assert [(each["role"], each["m"], each["e"]) for each in project.turns] == [
        ("planner", "big", "low"),
        ("worker", "small", "low"),
        ("judge", "small", "high"),
    ]
    assert printed.count("needs your consent, Q1") == 1
    status = project.status
    assert (status["tokens"], status["cost_usd"]) == (300, 0.75)
    assert [each["action"] for each in status["open_questions"]] == ["git push origin main"]
    assert project.git("show", "--name-only", "--format=") == "feature" and project.git("status", "-s") == ""


def test_what_the_owner_saves_while_a_judge_only_reads_stays(project):
    agent = project.acp_agent("""
        def turn(text):
            if role == "worker":
                return Path("feature").touch()
            ask("edit", locations=[{"path": "README.md"}])
            Path("README.md").write_text("As the owner's editor would.")
            return '{"verdict": "accept", "reason": "Sound."}'
    """)
    project.perpetuum("run", "Do", *agent, "--max-iterations", "1", exits=3)
    assert project.git("show", "--name-only", "--format=") == "feature"
    assert (project.root / "README.md").read_text() == "As the owner's editor would."


@pytest.mark.parametrize("limit", ["max_cost", "max_tokens"])
def test_a_budget_that_it_does_not_measure_pauses_the_loop_and_loses_nothing(project, limit):
    agent = project.acp_agent("""
        def turn(text):
            Path("feature").touch()
            return block("COMPLETE", "Add a file")
    """)
    option = "--" + limit.replace("_", "-")
    assert f"{option} cannot be kept" in project.perpetuum("run", "Do", *agent, option, "9", "--judge=never", exits=1)
    project.perpetuum("run", option, "0")
    assert project.subjects() == ["Add a file"] and len(project.turns) == 1


def test_the_agent_that_was_named_last_works(project):
    project.commit({"perpetuum.toml": 'agent_command = "first"\n'})
    assert "The agent is `second`" in project.perpetuum("run", "Do", "--agent-acp", "second", "--dry-run")
    both = project.perpetuum("run", "Do", "--agent-acp", "a", "--agent-command", "b", exits=2)
    assert "Give one of them" in both
