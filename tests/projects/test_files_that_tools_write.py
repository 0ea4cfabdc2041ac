import pytest

from perpetuum.core.file_kinds import is_tools_work
from perpetuum.gate.locks import outdated_locks
from perpetuum.ratchet.git import Git
from perpetuum.ratchet.objects import Objects

GENERATE = 'echo "VERSION = $(cat schema.txt)" > client.py'


def clean(shop):
    return shop.sh("git status --porcelain") == ""


@pytest.mark.parametrize(
    "name", ["deps.lock", "client.py", "__snapshots__/page.snap", "docs/api.json", "gen/table.txt"]
)
def test_what_a_check_brings_up_to_date_is_committed_with_the_attempt(shop, name):
    shop.commit({"schema.txt": "1\n", name: "1\n"})
    shop.begin(check=(f"cp schema.txt {name}",))
    kept = shop.keeps({"schema.txt": "2\n"})
    assert set(kept.files) == {"schema.txt", name}
    assert any("Brought up to date" in note and name in note for note in kept.notes)
    assert shop.sh(f"git show HEAD:{name}") == "2"
    assert clean(shop)


def test_it_is_set_aside_with_it_and_joins_the_same_change_again(shop):
    shop.commit({"schema.txt": "1\n", "client.py": "VERSION = 1\n"})
    shop.begin(check=(GENERATE, "! test -e broken"))
    assert "client.py" in shop.refuses({"schema.txt": "2\n", "broken": ""}, "now fails").files
    assert "client.py" in shop.keeps({"schema.txt": "2\n"}).files


@pytest.mark.parametrize(
    ("guard", "reason"),
    [
        ({"protect": ("client.py",)}, "protected: client.py"),
        ({"scope": ("*.txt",)}, "outside the scope: client.py"),
        ({"max_files": 1}, "over the limit"),
    ],
)
def test_it_has_to_pass_the_guards(shop, guard, reason):
    shop.commit({"schema.txt": "1\n", "client.py": "VERSION = 1\n"})
    shop.begin(check=(GENERATE,), **guard)
    assert "the checks rewrite client.py" in shop.refuses({"schema.txt": "2\n"}, reason).refusal.detail


def test_one_generated_file_may_lead_to_another(shop):
    shop.commit({"a.txt": "1\n", "b.py": "1\n", "c.py": "1\n"})
    shop.begin(check=("cp b.py c.py", "cp a.txt b.py"))
    assert shop.keeps({"a.txt": "2\n"}).files == ("a.txt", "b.py", "c.py")


@pytest.mark.parametrize("options", [{}, {"no_clean_copy": True}])
def test_a_lock_file_joins_although_no_copy_can_show_it(shop, options):
    """As with `uv run`, which installs and locks nothing in a copy."""
    shop.commit({"pyproject.toml": "", "uv.lock": ""})
    shop.begin(check=('[ "$UV_NO_SYNC" ] || cp pyproject.toml uv.lock',), **options)
    assert shop.keeps({"pyproject.toml": "# one more\n"}).files == ("pyproject.toml", "uv.lock")
    assert clean(shop)


def test_new_sources_and_snapshots_join_while_caches_reports_and_builds_stay_out(shop):
    wanted = ["api/user_pb2.py", "test/__snapshots__/user.snap", "yarn.lock"]
    unwanted = [".ruff_cache/x.py", "coverage/sorter.js", "dist/index.js", "junit.xml", "run.log", "scratch.bin"]
    script = "".join(f"mkdir -p $(dirname {name}); cp user.proto {name}\n" for name in (*wanted, *unwanted))
    shop.commit({"build.sh": f"[ -f user.proto ] || exit 0\n{script}"})
    shop.begin(check=("sh build.sh",))
    assert set(shop.keeps({"user.proto": "message"}).files) == {"user.proto", *wanted}
    assert shop.sh("git ls-files --others --exclude-standard").split() == unwanted


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("coverage.xml", "cp schema.txt"),
        ("customers.csv", "cp schema.txt"),
        ("stamp.py", "echo $$ >"),
        ("untidy.py", "echo tidy >"),
        ("precious.py", "grep -q 1 schema.txt || rm -f"),
    ],
)
def test_other_tracked_files_are_put_back(shop, name, write):
    shop.commit({"schema.txt": "1\n", name: "1\n"})
    shop.begin(check=(f"{write} {name}",))
    assert shop.keeps({"schema.txt": "2\n"}).files == ("schema.txt",)
    assert clean(shop)


def test_what_the_metric_writes_is_put_back(shop):
    shop.commit({"score.txt": "1\n", "best.json": "1\n"})
    shop.begin(metric="tee best.json < score.txt", maximize=True)
    assert shop.keeps({"score.txt": "2\n"}).files == ("score.txt",)


def test_a_formatter_does_not_get_the_owners_uncommitted_file_committed(shop):
    shop.commit({"width": "1\n", "mine.py": "1\n"})
    shop.write({"mine.py": "1\ndraft\n"})
    shop.begin(check=("{ cat width; tail -n +2 mine.py; } > /tmp/$$ && mv /tmp/$$ mine.py",))
    kept = shop.keeps({"width": "2\n"})
    assert (kept.files, kept.owner_commit) == (("width",), None)
    assert shop.sh("cat mine.py") == "1\ndraft"


@pytest.mark.parametrize("name", ["NOTES.txt", "settings.py", "Cargo.lock"])
@pytest.mark.parametrize("beside", [{}, {"other": ""}])
def test_the_agent_may_write_a_file_that_a_check_once_left(shop, name, beside):
    shop.begin(check=(f"test -f {name} || echo default > {name}",))
    assert shop.keeps({"first": ""}).files == ("first",)
    assert set(shop.keeps({name: "the agent's\n", **beside}).files) == {name, *beside}
    assert shop.sh(f"git show HEAD:{name}") == "the agent's"


def test_but_running_the_tests_itself_commits_none_of_their_output(shop):
    shop.commit(
        {"test.sh": "echo $$ > timings.txt; echo $$ > junit.xml; mkdir -p build; [ build/x -nt src ] || : > build/x"}
    )
    shop.begin(check=("sh test.sh",), scope=("/src",))
    assert shop.keeps("echo 1 > src; sleep 0.05; sh test.sh").files == ("src",)
    assert shop.attempt("sh test.sh").outcome == "unchanged"


def test_nor_does_the_owners_edit_of_it(shop):
    shop.begin(check=("test -f NOTES.txt || echo default > NOTES.txt",))
    shop.end_turn()
    shop.pause()
    shop.write({"NOTES.txt": "private"})
    shop.resume()
    assert shop.keeps({"first": ""}).files == ("first",)


@pytest.mark.parametrize(
    ("path", "tracked", "new"),
    [
        *((name, True, True) for name in ("uv.lock", "web/pnpm-lock.yaml", "go.sum", "src/report.py", "src/cache.rs")),
        *((name, True, True) for name in ("src/snapshots/a__b.snap", "src/query_cache/mod.rs", "api.gen.json")),
        *((name, True, False) for name in ("dist/index.js", "go.mod", "README.md", "requirements.txt")),
        *((name, False, False) for name in ("src/snapshots/a.snap.new", "test-results/a.json", "x.egg-info/a.py")),
        *((name, False, False) for name in (".pytest_cache/README.md", "target/.lock", "app.sqlite3", "lcov.info")),
    ],
)
def test_kinds_of_files(path, tracked, new):
    assert (is_tools_work(path, tracked=True), is_tools_work(path, tracked=False)) == (tracked, new)


NPM = '{"dependencies": {"left": "1"%s}, "scripts": {"x": "%s"}}'
PROJECT = '[project]\nversion = "%s"\ndependencies = [%s]\n'


def test_an_attempt_needs_repair_while_the_lock_file_is_behind(shop):
    shop.commit({"package.json": NPM % ("", ""), "pnpm-lock.yaml": "left"})
    shop.begin(check=("test -f made",), repairs=1)
    claim = shop.attempt({"package.json": NPM % (', "right": "2"', ""), "made": ""}, claim=True)
    assert "pnpm-lock.yaml has not followed" in claim.refusal.reason
    assert shop.keeps({"pnpm-lock.yaml": "left right"}, claim=True).verified


@pytest.mark.parametrize(
    ("before", "after", "is_behind"),
    [
        ({"package.json": NPM % ("", ""), "yarn.lock": "left"}, {"package.json": NPM % ("", "new")}, False),
        ({"package.json": NPM % ("", "")}, {"package.json": NPM % (', "right": "2"', "")}, False),
        ({"package.json": NPM % ("", ""), "yarn.lock": "left"}, {"package.json": "{ torn"}, False),
        ({"web/package.json": "{}", "pnpm-lock.yaml": "web:"}, {"web/package.json": NPM % ("", "")}, True),
        ({"demo/package.json": "{}", "pnpm-lock.yaml": ""}, {"demo/package.json": NPM % ("", "")}, False),
        ({"package.json": "{}", "yarn.lock": ""}, {"package.json": NPM % ("", ""), "yarn.lock": "other"}, True),
        (
            {"pyproject.toml": PROJECT % (1, '"a>=1"'), "uv.lock": ""},
            {"pyproject.toml": PROJECT % (2, '"A >= 1"')},
            False,
        ),
        ({"pyproject.toml": PROJECT % (1, '"a>=1"'), "uv.lock": ""}, {"pyproject.toml": PROJECT % (1, '"a>=2"')}, True),
        (
            {"pyproject.toml": PROJECT % (1, ""), "poetry.lock": ""},
            {"pyproject.toml": PROJECT % (1, '"Ruamel.YAML[c]"'), "poetry.lock": 'name = "ruamel-yaml"'},
            False,
        ),
        (
            {"pyproject.toml": "[tool.poetry]", "poetry.lock": ""},
            {"pyproject.toml": '[tool.poetry.group.dev.dependencies]\nsix = "*"'},
            True,
        ),
    ],
)
def test_when_a_lock_file_is_behind(shop, before, after, is_behind):
    shop.commit(before)
    shop.commit(after)
    objects = Objects(Git(shop.root), shop.root / ".git")
    assert bool(list(outdated_locks(objects, "HEAD~", "HEAD"))) == is_behind


def test_a_hook_that_reformats_and_then_refuses_is_known_for_the_cause(shop):
    """As pre-commit's formatters do."""
    hook = "#!/bin/sh\ngrep -q untidy code || exit 0\necho tidy > code; exit 1\n"
    shop.commit({"code": "old\n"})
    shop.write({".git/hooks/pre-commit": hook})
    shop.sh("chmod +x .git/hooks/pre-commit")
    shop.begin()
    kept = shop.keeps({"code": "untidy\n"})
    assert (shop.sh("git show HEAD:code"), kept.owner_commit, kept.notes) == ("tidy", None, ())


@pytest.mark.parametrize(
    "marks", [["helper/target/CACHEDIR.TAG"], ["env/pyvenv.cfg", "env/bin/activate"], ["node_modules/.modules.yaml"]]
)
def test_a_tools_folder_that_no_rule_ignores_stays_out(shop, marks):
    shop.begin()
    built = f"{marks[0].rpartition('/')[0]}/debug/program.py"
    kept = shop.keeps(dict.fromkeys((*marks, built, "fixtures/pyvenv.cfg"), "x"))
    assert kept.files == ("fixtures/pyvenv.cfg",)
    assert "add it to .gitignore" in kept.notes[0]
    assert shop.keeps({"more": ""}).notes == ()


INSTALL = "mkdir -p node_modules/.bin; for name in $(cat wanted); do touch node_modules/$name; done"


def test_work_that_needs_a_package_which_the_commit_does_not_name_is_not_verified(shop):
    shop.commit({".gitignore": "node_modules/\n", "wanted": "left\n", "imports": "left\n"})
    shop.sh(INSTALL)
    shop.begin(
        check=("for name in $(cat imports); do cat node_modules/$name || exit; done", "test -f made"), setup=INSTALL
    )
    claim = shop.keeps("touch made node_modules/right node_modules/.bin/right; echo right >> imports", claim=True)
    assert "after a fresh --setup" in claim.doubt
    assert shop.keeps("echo right >> wanted", claim=True).verified


def test_with_nothing_installed_a_claim_needs_no_set_up(shop, tmp_path):
    shop.commit({".gitignore": "node_modules/\n", "wanted": "left\n"})
    shop.sh(INSTALL)
    shop.begin(check=("cat node_modules/left made",), setup=f"touch {tmp_path}/set-up")
    assert shop.keeps({"made": ""}, claim=True).verified
    assert not (tmp_path / "set-up").exists()
