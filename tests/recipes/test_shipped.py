"""Each shipped recipe runs real iterations through the command line."""

import json
import subprocess

import pytest

from tests.rig.project import PYTHON

TRAIN = """
    import json, random
    settings, noise = json.load(open("params.json")), random.Random(0)
    points = [(x / 20, 3 * x / 20 + 1 + noise.gauss(0, 0.05)) for x in range(-20, 20)]
    weight = bias = 0
    for _ in range(settings["epochs"]):
        for x, y in points[::2]:
            error = weight * x + bias - y
            weight, bias = weight - settings["rate"] * error * x, bias - settings["rate"] * error
    print("validation loss", sum((weight * x + bias - y) ** 2 for x, y in points[1::2]) / 20)
"""


def test_the_sweep_lowers_the_loss_of_a_tiny_model(project):
    project.commit({"train.py": TRAIN, "params.json": '{"rate": 0.001, "epochs": 5}'})
    metric = f"{PYTHON} train.py"

    def loss():
        return float(subprocess.check_output(metric, shell=True, cwd=project.root).split()[-1])

    before = loss()
    agent = project.agent("""
        rate = [0.01, 3, 0.1, 0.0001, 0.002][int(found(r"iteration (\\d+)")) - 1]
        write("params.json", json.dumps({"rate": rate, "epochs": 5}))
        report("IN_PROGRESS", f"rate {rate}")
    """)
    options = ("--metric", metric, "--scope", "params.json", "--plateau", "2")
    project.perpetuum("run", "--recipe", "hyperparameter-sweep", *options, *agent)
    status = project.status
    assert (status["reason"], status["kept"], status["rejected"]) == ("plateau", 2, 3)
    assert json.loads((project.root / "params.json").read_text())["rate"] == 0.1
    assert loss() < before / 100


@pytest.mark.parametrize(
    ("recipe", "options", "told"),
    [
        ("adversarial-testing", (), "wrong for its users"),
        ("observability-gaps", ("--input", "telemetry=structlog"), "with structlog"),
    ],
)
def test_the_exploring_recipes(project, recipe, options, told):
    project.commit({"mean.py": "def mean(values):\n    return sum(values) / len(values)\n"})
    agent = project.agent("""
        if role == "planner":
            answer(items=["Handle an empty list"])
        write("mean.py", "from statistics import mean\\n")
        report("COMPLETE", "Handle an empty list")
    """)
    check = f"{PYTHON} -c 'from mean import mean; assert mean([1, 3]) == 2'"
    project.perpetuum("run", "--recipe", recipe, "--check", check, *options, *agent)
    assert (project.status["kept"], project.status["verified"]) == (1, True)
    assert told in project.briefs("Work only on P1")[0]


@pytest.mark.parametrize(
    ("recipe", "options", "path"),
    [
        ("issue-triage", (), "triage/7.md"),
        ("security-review", ("--input", "notes=audit"), "audit/7.md"),
        ("ci-triage", ("--check", "test -f fixed/7.md"), "fixed/7.md"),
    ],
)
def test_the_watching_recipes(project, recipe, options, path):
    agent = project.agent("""
        number = found(r'> .*"number": (\\d+)')
        write((found(r" in (\\w+)/") or "fixed") + f"/{number}.md", "What was found")
        report("COMPLETE", f"Handle {number}")
    """)
    watch = ("--when", """echo '[{"number": 7}]'""", "--max-iterations", "1")
    project.perpetuum("run", "--recipe", recipe, *watch, *options, *agent, exits=3)
    assert project.git("show", f"HEAD:{path}") == "What was found"


@pytest.mark.parametrize(
    ("recipe", "options", "ending"),
    [
        ("style-polish", ("--minimize", "--scope", "text", "--max-iterations", "2"), "max_iterations"),
        ("prompt-tuning", ("--minimize", "--scope", "text", "--target", "0"), "completed"),
        ("migration", ("--check", "test -s text", "--input", "from=old", "--input", "to=new"), "completed"),
    ],
)
def test_the_measuring_recipes(project, recipe, options, ending):
    project.commit({"text": "old old\n"})
    agent = project.agent("""
        write("text", Path("text").read_text().replace("old", "new", 1))
        report("IN_PROGRESS", "Replace one")
    """)
    metric = ("--metric", f"""{PYTHON} -c 'print(open("text").read().count("old"))'""")
    project.perpetuum("run", "--recipe", recipe, *metric, *options, *agent, exits=0 if ending == "completed" else 3)
    assert (project.status["reason"], project.git("show", "HEAD:text")) == (ending, "new new")


@pytest.mark.parametrize(
    ("recipe", "options", "folder"),
    [("issue-triage", (), "triage"), ("security-review", ("--input", "notes=./docs/audit/"), "docs/audit")],
)
def test_a_recipe_that_only_writes_notes_cannot_change_code(project, recipe, options, folder):
    agent = project.agent(f"""
        write("{folder}/7.md", "What was found")
        if first_time("fix"):
            write("src/{folder}/fix.py", "")
        report("IN_PROGRESS", "Handle 7")
    """)
    watch = ("--when", "echo 7", "--max-iterations", "2", "--repairs", "0")
    assert "outside the scope" in project.perpetuum("run", "--recipe", recipe, *watch, *options, *agent, exits=3)
    assert project.git("ls-files").split() == ["README.md", f"{folder}/7.md"]


def test_a_missing_need_starts_nothing(project):
    output = project.perpetuum("run", "--recipe", "migration", *project.agent(""), exits=2)
    assert all(need in output for need in ("--check", "--metric", "from=", "to="))
    assert not (project.outside / "turns.jsonl").exists()


def test_a_running_loop_keeps_the_prompts_it_started_with(project):
    project.commit({"perpetuum.d/prompts/rules.md": "The first rules."})
    agent = project.agent('report("IN_PROGRESS", "Think")')
    project.perpetuum("run", "Anything", "--max-iterations", "1", *agent, exits=3)
    project.commit({"perpetuum.d/prompts/rules.md": "The second rules."})
    project.perpetuum("run", "--max-iterations", "2", exits=3)
    assert len(project.briefs("The first rules.")) == 2
