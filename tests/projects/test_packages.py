import json

import pytest

IDLE = ("--agent-command", "cat >/dev/null", "--judge", "never", "--max-iterations", "1")
API = "services/api"


@pytest.fixture
def api(project):
    project.commit({f"{API}/Makefile": "", f"{API}/src/app.txt": "old\n", f"{API}/data/rows.txt": "1\n", "src/top": ""})
    return project.root / API


def contract(project):
    (file,) = project.root.glob(".git/perpetuum/*/contract.json")
    return json.loads(file.read_text())


@pytest.mark.parametrize("worktree", [(), ("--worktree",)])
def test_agent_and_checks_work_in_the_package(project, perpetuum, api, worktree):
    agent = project.agent("write('src/app.txt', 'new'); report('COMPLETE', 'Renew')")
    options = ("--name", "n", "--dir", API, "--check", "grep -q new src/app.txt", "--judge", "never")
    printed = perpetuum("run", "task", *agent, *options, *worktree)
    assert f"The checks run in {API}." in printed
    assert project.status["verified"], printed
    assert project.git("show", f"{'perpetuum/n' if worktree else 'main'}:{API}/src/app.txt") == "new"


@pytest.mark.parametrize(
    ("typed_in", "typed", "package"),
    [
        (".", f"./{API}/", API),
        (API, ".", API),
        ("services", "api", API),
        (API, API, API),
        (API, "../..", None),
        (API, "ROOT/services", "services"),
    ],
)
def test_the_folder_as_people_type_it(project, perpetuum, api, typed_in, typed, package):
    typed = typed.replace("ROOT", str(project.root))
    perpetuum("run", "task", *IDLE, "--dir", typed, cwd=project.root / typed_in, exits=3)
    assert contract(project)["settings"]["dir"] == package


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("services/apj", "is none"),
        ("README.md", "is none"),
        ("../outside", "outside it"),
        (".git/refs", "outside it"),
        ("build", "Git ignores build"),
        ("inner", "repository of its own"),
    ],
)
def test_a_folder_that_cannot_be_worked_in_is_refused(project, perpetuum, api, typed, message):
    project.commit({".gitignore": "build/\n"})
    (project.root / "build").mkdir()
    project.git("init", "-q", "inner")
    assert message in perpetuum("run", "task", *IDLE, "--dir", typed, exits=2)


def test_a_package_that_no_commit_holds_gets_no_worktree(project, perpetuum):
    (project.root / "new").mkdir()
    (project.root / "new/app.py").touch()
    assert "Commit it first" in perpetuum("run", "task", *IDLE, "--dir", "new", "--worktree", exits=2)


def test_a_packages_file_implies_it_and_lies_over_the_top_one(project, perpetuum, api):
    project.commit(
        {
            "perpetuum.toml": 'check = "false"\nrepairs = 0\nprotect = ["/README.md"]\n',
            f"{API}/perpetuum.toml": 'check = "test -d data"\nprotect = ["data/", "./Makefile", "!*.md"]\n'
            'scope = "src/**"\ntask_file = "TASK.txt"\n',
            f"{API}/TASK.txt": "The package's task",
        }
    )
    printed = perpetuum("run", *IDLE, cwd=api, exits=3)
    assert f"test -d data  (--check, from {API}/perpetuum.toml)" in printed
    stored = contract(project)
    assert stored["task"] == "The package's task"
    assert {key: stored["settings"][key] for key in ("dir", "repairs", "protect", "scope")} == {
        "dir": API,
        "repairs": 0,
        "protect": [f"/{API}/**/data/", f"/{API}/Makefile", f"!/{API}/**/*.md", "/README.md"],
        "scope": [f"/{API}/src/**"],
    }


@pytest.mark.parametrize(
    ("typed_in", "pattern", "meant"),
    [
        (".", "data/*.txt", f"/{API}/data/*.txt"),
        (".", "src/*", "src/*"),
        (API, "src/*", f"/{API}/src/*"),
        (API, "/README.md", "/README.md"),
        (API, "*.lock", "*.lock"),
        (API, f"{API}/src", f"{API}/src"),
    ],
)
def test_a_typed_pattern_means_what_is_there(project, perpetuum, api, typed_in, pattern, meant):
    perpetuum("run", "task", *IDLE, "--dir", str(api), "--protect", pattern, cwd=project.root / typed_in, exits=3)
    assert contract(project)["settings"]["protect"] == [meant]


def test_typed_in_a_sub_folder_it_runs_at_the_top_and_says_so(project, perpetuum, api):
    printed = perpetuum("run", "task", *IDLE, "--check", "test -f README.md", cwd=api / "src", exits=3)
    assert "the checks run in the repository's top folder" in printed
    assert f"--dir {API}\n" in printed
    assert project.status["checks"][0]["green"]


def test_it_goes_on_from_any_folder_but_never_in_another_package(project, perpetuum, api):
    perpetuum("run", "task", *IDLE, "--dir", API, exits=3)
    perpetuum("run", "--max-iterations", "2", "--dir", ".", cwd=api, exits=3)
    assert "is fixed" in perpetuum("run", "--max-iterations", "3", "--dir", "services", exits=2)


def test_a_packages_settings_are_protected(shop):
    shop.commit({"api/perpetuum.toml": "", "web/index.js": ""})
    shop.begin(dir="api")
    shop.refuses("echo 'check = []' > api/perpetuum.toml", "protected: api/perpetuum.toml")
    shop.refuses("echo 'check = []' > web/perpetuum.toml", "protected: web/perpetuum.toml")


def test_the_package_cannot_be_swapped_for_a_link_or_removed(shop):
    shop.commit({"api/state": "good", "other/state": "good"})
    shop.begin(dir="api", check=("grep -q good state",))
    shop.refuses("rm -r api; ln -s other api", "replaced the folder")
    shop.refuses("rm -r api", "now fails")


def test_a_new_package_may_start_empty(shop):
    (shop.root / "api").mkdir()
    shop.begin(dir="api", check=("test -f made",), protect=("wrong",))
    shop.refuses("touch api/wrong", "protected")
    assert shop.keeps("mkdir -p api; touch api/made", claim=True).verified


def test_what_a_check_does_in_the_package_is_known_as_its_own(shop):
    shop.commit({"api/log.txt": "old\n", "api/note.sh": "date +%N$$ >> log.txt"})
    shop.begin(dir="api", check=("sh note.sh",))
    shop.keeps({"api/code.txt": "new"})
    assert shop.sh("git status --porcelain; cat api/log.txt") == "old"


def test_what_a_final_check_writes_in_the_package_is_put_back(project, perpetuum, api):
    agent = project.agent("write('src/app.txt', 'new'); report('COMPLETE', 'Renew')")
    only_here = "test -d ../../../outside"  # So the final check cannot run in a clean copy.
    checks = ("--check", only_here, "--final-check", "echo 2 >> data/rows.txt")
    perpetuum("run", "task", *agent, "--dir", API, *checks, "--judge", "never")
    assert (api / "data/rows.txt").read_text() == "1\n" and project.subjects() == ["Renew"]
