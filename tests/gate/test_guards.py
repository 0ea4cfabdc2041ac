import pytest

from perpetuum.core.contract import Settings
from perpetuum.gate.scripts import unprotected_scripts
from perpetuum.workspace.protection import Protection

TRESPASSES = {
    "edit": "echo x > tests/t",
    "new file": "echo x > tests/new",
    "deletion": "rm tests/t",
    "rename out": "git mv tests/t t",
    "rename in": "git mv a tests/a",
    "mode": "chmod +x tests/t",
    "file to link": "ln -sf ../a tests/t",
    "folder to link": "mv tests other; ln -s other tests",
    "through a link": "ln -s tests door; echo x > door/t; rm door",
    "own commit": "echo x > tests/t; git commit -qam Sly",
    "hidden from git": "git update-index --assume-unchanged tests/t; echo x > tests/t",
    "untracked and ignored": "git rm -q --cached tests/t; echo tests > .gitignore; echo x > tests/t",
}


@pytest.fixture
def project(shop):
    shop.commit({"tests/t": "t\n", "src/app": "app\n", ".gitignore": "*.dat\n"})
    return shop


@pytest.mark.parametrize("trespass", TRESPASSES)
def test_protect_refuses_before_any_check_runs(project, trespass):
    project.begin(protect=("tests/",), check=("echo ran >> .git/runs",))
    project.refuses(TRESPASSES[trespass], "changed what is protected")
    assert (project.read(".git/runs"), project.read("tests/t"), project.status()) == (b"ran\n", b"t\n", "")


@pytest.mark.parametrize("pattern", ["tests", "./tests", "tests/**", "/tests/", "{root}/tests", "t"])
def test_a_pattern_works_however_it_is_typed(project, pattern):
    project.begin(protect=(pattern.format(root=project.root),))
    project.refuses("echo x > tests/t", "protected: tests/t")
    project.keeps("echo x > src/app")


def test_the_target_of_a_protected_link_is_protected(project):
    project.sh("ln -s src/app bench")
    project.begin(protect=("bench",))
    project.refuses("echo x > bench", "protected: src/app")


@pytest.mark.parametrize("path", ["perpetuum.toml", "perpetuum.d/prompts/judge_change.md"])
def test_the_loops_own_settings_are_always_protected(project, path):
    project.begin(protect=("!perpetuum.*",))
    assert f"protected: {path}" in project.attempt({path: "x"}).refusal.reason
    assert not (project.root / path).exists()
    assert project.keeps("echo x > a")


@pytest.mark.parametrize("move", ["echo x > tests/gold.dat", "rm tests/gold.dat", "touch tests/new.dat"])
def test_a_change_to_an_ignored_protected_file_goes_to_the_owner(project, move):
    project.write({"tests/gold.dat": "gold"})
    project.begin(protect=("tests/",))
    project.refuses(f"echo x > a; {move}", "protected, though git ignores it")
    assert (project.state.pause_cause, project.subjects()[0]) == ("disputed", "Project")
    assert ".dat" in project.state.why
    project.resume()
    assert project.committed(project.keeps("echo x > b").commit) == ["b"]


def test_the_agent_may_repair_it(project):
    project.begin(protect=("tests/",), repairs=1)
    assert project.attempt("echo x > a; touch tests/new.dat").outcome == "repair"
    project.keeps("rm tests/new.dat")


def test_a_pause_tells_the_owners_change_to_an_ignored_file_from_the_agents(project):
    project.write({"tests/gold.dat": "gold"})
    project.begin(protect=("tests/",), repairs=1)
    project.sh("echo x > a; touch tests/agents.dat")
    project.pause()
    project.sh("rm tests/gold.dat; touch tests/mine.dat")
    project.resume()
    assert project.attempt().refusal.reason.endswith("ignores it: tests/agents.dat")
    project.keeps("rm tests/agents.dat")
    project.keeps("echo x > b")


def test_an_ignored_settings_file_is_watched_too(project):
    project.write({"perpetuum.toml": "", ".git/info/exclude": "perpetuum.toml\n"})
    project.begin()
    project.refuses("echo x > a; echo 'repairs = 9' > perpetuum.toml", "perpetuum.toml")
    assert "perpetuum.toml" in project.state.why


def test_a_check_may_not_alter_an_ignored_protected_file(project):
    project.write({"tests/gold.dat": "gold"})
    project.begin(protect=("tests/",), check=("sh src/app || true",))
    assert project.attempt({"src/app": "echo x > tests/gold.dat"}) is None
    assert "while the checks or the metric ran: tests/gold.dat" in project.state.why


def test_what_the_checks_themselves_write_under_a_protected_path_is_no_trespass(project):
    check = "echo $$ > tests/out.dat; mkdir -p tests/__pycache__; echo $$ > tests/__pycache__/t.pyc"
    project.begin(protect=("tests/",), check=(check,))
    project.keeps(f"echo x > a; {check}")
    project.keeps("echo y > a")


def test_scope(project):
    project.begin(scope=("src/",))
    for move in ("echo x > a", "git mv src/app app", "git mv a src/a", "chmod +x a", "ln -s src link"):
        project.refuses(move, "outside the scope")
    project.keeps("echo x > src/new; rm src/app")


def test_max_files_counts_a_move_once(project):
    project.begin(max_files=2)
    project.refuses("echo x > a; rm b; chmod +x c", "changed 3 files, over the limit of 2")
    project.keeps("git mv a moved; echo x > b")


def test_secrets_and_huge_files_stay_out_and_the_owner_is_told(project):
    project.begin()
    with (project.root / "dump.bin").open("wb") as file:
        file.truncate(51 * 1024**2)
    project.keeps("echo x > a; echo KEY=1 > .env; git add .env")
    assert project.committed() == ["a"]
    assert project.read(".env") == b"KEY=1\n"
    for words in ("(looks like a secret): .env", "(over 50 MB): dump.bin"):
        assert words in "\n".join(project.told)


@pytest.mark.parametrize(
    ("options", "scripts"),
    [
        ({"check": ("./run.sh --fast",)}, ["run.sh"]),
        ({"metric": "cd tools && timeout 5 python -u bench.py"}, ["tools/bench.py"]),
        ({"metric": "uv run python -m tools.bench"}, ["tools/bench.py"]),
        ({"check": ("make test",)}, ["Makefile", "run.sh"]),
        ({"check": ("npm test",)}, ["package.json", "run.sh"]),
        ({"check": ("make test",), "protect": ("Makefile",)}, ["run.sh"]),
        ({"check": ("sh run.sh",), "scope": ("src/",)}, []),
        ({"check": ("run.sh",)}, []),
        ({"check": ("ruff check tools/bench.py", "pytest", "echo 'open")}, []),
    ],
)
def test_unprotected_scripts_are_found(shop, options, scripts):
    shop.write({"run.sh": "", "tools/bench.py": "", "Makefile": "test:\n\t@sh run.sh\n"})
    shop.write({"package.json": '{"scripts": {"test": "bash run.sh"}}'})
    settings = Settings(**options)
    assert (
        unprotected_scripts(
            (*settings.check, settings.metric or ""), Protection(settings, shop.root), shop.root, shop.root
        )
        == scripts
    )
