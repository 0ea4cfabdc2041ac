import shutil
import subprocess
from pathlib import Path

import pytest

from tests.rig import until

STEP = "cat >/dev/null; echo x >> work.txt"
IDLE = ("--agent-command", STEP, "--judge", "never", "--name", "w")
ONCE = (*IDLE, "--worktree", "--max-iterations", "1")


def sh(project, script, cwd=None):
    return subprocess.check_output(["sh", "-ec", script], cwd=cwd or project.root, env=project.env, text=True).strip()


def worktree(project):
    return Path(project.status["checkout"])


def add_submodules(project):
    """One with another inside, whose remotes are then gone."""
    sh(
        project,
        """git config --global protocol.file.allow always
        for name in inner lib; do git init -q $name; (cd $name; echo $name > data; git add .; git commit -qm One); done
        (cd lib; git submodule -q add ../inner deep; git commit -qm Two)
        (cd ../repo; git submodule -q add ../outside/lib 'my lib'; git submodule -q update --init --recursive)
        (cd ../repo; head -c 25000000 /dev/zero > 'my lib/big'; cd 'my lib'; git add big; git commit -qm Unpushed)
        (cd ../repo; git commit -qam Submodules); rm -rf lib inner; git config --global --unset protocol.file.allow""",
        project.outside,
    )


@pytest.mark.parametrize("place", [(), ("--worktree",)])
def test_submodules_come_from_the_owners_copy(project, perpetuum, place):
    add_submodules(project)
    check = "test -f 'my lib/big' && grep -q inner 'my lib/deep/data' && git -C 'my lib' log -1 --format=%s | grep Unp"
    agent = project.agent("write('made', ''); report('COMPLETE', 'Make it')")
    printed = perpetuum("run", "task", *agent, "--check", check, "--check", "test -f made", "--judge", "never", *place)
    assert project.status["verified"], printed
    assert sh(project, "git status --porcelain", worktree(project)) == ""
    assert sh(project, "git -C 'my lib' remote get-url origin", worktree(project)).endswith("outside/lib")


def test_a_clean_copy_has_the_owners_uncommitted_files_in_a_submodule(project, perpetuum):
    add_submodules(project)
    sh(project, "cd 'my lib'; echo edited > data; echo new > extra; rm big")
    check = "cd 'my lib' && grep -q edited data && test -f extra && ! test -e big"
    assert "clean copy" not in perpetuum("run", "task", *IDLE, "--max-iterations", "1", "--check", check, exits=3)


@pytest.mark.parametrize(("folder", "hook"), [(".husky/_", ".husky/_/pre-commit"), (".husky", ".husky/_/husky.sh")])
def test_hooks_in_an_ignored_folder_run_there_too(project, perpetuum, folder, hook):
    project.commit({".husky/_/.gitignore": "*\n", ".husky/pre-commit": '#!/bin/sh\n. "${0%/*}/_/husky.sh"\n'})
    (project.root / hook).write_text("#!/bin/sh\ntouch ~/hook-ran\n")
    sh(project, f"chmod +x {hook} .husky/pre-commit; git commit -qam Hooks; git config core.hooksPath {folder}")
    perpetuum("run", "task", *ONCE, exits=3)
    assert (project.outside / "hook-ran").exists()
    assert project.git("diff", "--name-only", "main", "perpetuum/w") == "work.txt"


def test_the_file_that_a_plan_came_from_is_there_and_stays_uncommitted(project, perpetuum):
    (project.root / "plans").mkdir()
    (project.root / "plans/to do.md").write_text("# Shop\n- [ ] Add a basket\n- [ ] Add a till\n")
    perpetuum("import", "plans/to do.md", "--name", "w")
    perpetuum("run", *ONCE, exits=3)
    assert "Add a till" in (worktree(project) / "plans/to do.md").read_text()
    assert project.git("diff", "--name-only", "main", "perpetuum/w") == "work.txt"


@pytest.fixture
def furnished(project):
    project.commit({".gitignore": ".env\nnode_modules/\nnotes.txt\nlocal/\n"})
    sh(project, "mkdir -p node_modules/.bin local; touch .env notes.txt local/db; ln -s /bin/sh node_modules/.bin/t")


@pytest.mark.parametrize(
    ("check", "cure", "option"),
    [
        ("cat .env", "--copy /.env", ("--copy", "/.env")),
        ("cat local/db", "--copy /local/", ("--copy", "/local/")),
        ("test -d node_modules", "--setup ", ("--setup", "mkdir node_modules")),
        (
            "node_modules/.bin/t -c :",
            "--setup ",
            ("--setup", "mkdir -p node_modules/.bin; ln -s /bin/sh node_modules/.bin/t"),
        ),
    ],
)
def test_a_check_that_only_the_worktree_fails_refuses_the_start(project, perpetuum, furnished, check, cure, option):
    printed = perpetuum("run", "task", *ONCE, "--check", "true", "--check", check, exits=2)
    assert cure in printed.partition("Add: ")[2]
    assert "notes.txt" not in printed
    assert project.git("branch") == "* main"
    assert "Red" not in perpetuum("run", "task", *ONCE, "--check", check, *option, exits=3)


def test_the_set_up_that_it_names_comes_from_the_lock_file(project, perpetuum, furnished):
    project.commit({"package.json": '{"name": "shop"}', "pnpm-lock.yaml": ""})
    printed = perpetuum("run", "task", *ONCE, "--check", "test -d node_modules", exits=2)
    assert "--setup 'pnpm install --frozen-lockfile" in printed


def test_so_does_one_that_is_red_in_both_but_worse_there(project, perpetuum, furnished):
    project.commit({"test_it.py": "def test_env(): open('.env')\ndef test_task(): assert False\n"})
    assert "--copy /.env" in perpetuum("run", "task", *ONCE, "--check", "pytest -p no:hypothesispytest", exits=2)


def test_an_imported_loop_that_is_refused_can_start_afterwards(project, perpetuum, furnished):
    project.commit({"plan.md": "- [ ] Add a basket\n"})
    perpetuum("import", "plan.md", "--name", "w")
    perpetuum("run", *ONCE, "--check", "cat .env", exits=2)
    perpetuum("run", *ONCE, "--check", "cat .env", "--copy", ".env", exits=3)


def test_each_check_that_is_red_on_the_commit_is_named(perpetuum, furnished):
    printed = perpetuum(
        "run", "task", *ONCE, "--check", "test -f a", "--check", "true", "--check", "test -f b", exits=3
    )
    assert [line.split("`")[1] for line in printed.splitlines() if line.startswith("  Red")] == [
        "test -f a",
        "test -f b",
    ]


def test_a_mistyped_check_is_not_blamed_on_the_worktree(perpetuum, furnished):
    assert "--setup" not in perpetuum("run", "task", *ONCE, "--check", "pytset", exits=2)


@pytest.mark.parametrize(
    ("rules", "link", "target"),
    [
        ("node_modules/", "node_modules", "node_modules"),
        ("", "web/node_modules", "web/node_modules"),
        ("", "env", "env"),
        ("", "deps", "node_modules"),
        ("/web/build/", "web/build", "web/build"),
    ],
)
def test_a_link_in_the_place_of_an_ignored_folder_is_never_committed(shop, tmp_path, rules, link, target):
    shop.commit({".gitignore": f"{rules}\n", "web/index.js": ""})
    (tmp_path / target).mkdir(parents=True)
    (tmp_path / target / ("pyvenv.cfg" if target == "env" else "file")).touch()
    shop.begin()
    kept = shop.keeps(f"ln -s {tmp_path / target} {link}; echo x > a.txt; git add -f {link}; git commit -qm Link")
    assert kept.files == ("a.txt",)
    assert any(link in note and "a link" in note for note in kept.notes)


def test_other_links_are_committed(shop):
    shop.commit({".gitignore": "build/\n", "third/vendor/lib.c": ""})
    shop.begin()
    assert shop.keeps("ln -s third/vendor vendor; ln -s third docs").files == ("docs", "vendor")


@pytest.mark.parametrize(
    "deletion",
    [
        "rm -rf $W",
        "rm -rf $W; git worktree prune",
        "git worktree remove --force $W",
        "git worktree remove --force $W; git branch -qD perpetuum/w",
    ],
)
def test_a_deleted_worktree_is_made_again(project, perpetuum, furnished, deletion):
    options = ("--copy", ".env", "--setup", "mkdir node_modules", "--check", "test -f .env -a -d node_modules")
    perpetuum("run", "task", *ONCE, *options, exits=3)
    sh(project, f"W={worktree(project)}; {deletion}")
    assert "made again" in perpetuum("run", "--name", "w", "--max-iterations", "2", exits=3)
    assert project.git("show", "perpetuum/w:work.txt") == "x\nx"
    assert project.git("diff", "--name-only", "main", "perpetuum/w") == "work.txt"
    assert sh(project, "git status --porcelain", worktree(project)) == ""


def test_an_unfinished_attempt_comes_back_with_it(project, perpetuum):
    agent = project.agent(
        """
        if first_time('started'):
            write('half.txt', 'much work'); write('broken', ''); write('.perpetuum/w/.stop_after_current', '')
        else:
            os.remove('broken')
        report('IN_PROGRESS', 'Work')
        """
    )
    perpetuum("run", "task", *ONCE, *agent, "--check", "! test -e broken", "--max-iterations", "2", exits=130)
    shutil.rmtree(worktree(project))
    perpetuum("run", "--name", "w", exits=3)
    assert project.git("show", "perpetuum/w:half.txt") == "much work"


def test_one_that_is_deleted_under_a_running_loop_costs_only_that_turn(project, perpetuum):
    agent = f'{STEP}; if [ $(wc -l < work.txt) = 2 ] && mkdir ~/once; then rm -rf "$PWD"; fi'
    perpetuum("run", "task", *ONCE, "--agent-command", agent, "--max-iterations", "3", exits=3)
    assert project.git("show", "perpetuum/w:work.txt") == "x\nx"


def test_a_set_up_that_fails_in_the_new_one_is_tried_again(project, perpetuum):
    perpetuum("run", "task", *ONCE, "--setup", "! test -e ~/offline && touch ~/installed", exits=3)
    shutil.rmtree(worktree(project))
    sh(project, "touch ~/offline; rm ~/installed")
    assert "--setup ended with status 1" in perpetuum("run", "--name", "w", "--max-iterations", "2", exits=2)
    sh(project, "rm ~/offline")
    perpetuum("run", "--name", "w", "--max-iterations", "2", exits=3)
    assert (project.outside / "installed").exists()


def test_a_commit_in_a_submodule_outlives_the_worktree(project, perpetuum):
    add_submodules(project)
    agent = "cat >/dev/null; cd 'my lib'; echo work > more; git add more; git commit -qm Work"
    printed = perpetuum("run", "task", *ONCE, "--agent-command", agent, exits=3)
    assert "which no remote is known to have" in printed
    project.git("worktree", "remove", "--force", str(worktree(project)))
    project.git("-C", "my lib", "gc", "-q", "--prune=now")
    assert project.git("-C", "my lib", "show", f"{project.git('rev-parse', 'perpetuum/w:my lib')}:more") == "work"


@pytest.mark.parametrize("rule", ["node_modules", "node_modules/"])
def test_no_check_runs_through_the_agents_link_to_the_owners_dependencies(project, perpetuum, furnished, rule):
    project.commit({".gitignore": f"{rule}\n"})
    agent = f"{STEP}; rm -r node_modules; ln -s {project.root}/node_modules ."
    options = ("--setup", "mkdir -p node_modules", "--check", "touch node_modules/checked")
    printed = perpetuum("run", "task", *ONCE, "--agent-command", agent, *options, exits=3)
    assert "Removed the agent's link node_modules" in printed
    assert not (project.root / "node_modules/checked").exists()
    assert project.git("diff", "--name-only", "main", "perpetuum/w") == "work.txt"


def test_the_owners_own_link_stays(project, perpetuum, furnished):
    options = ("--setup", f"ln -s {project.root}/node_modules .", "--check", "test -L node_modules")
    perpetuum("run", "task", *ONCE, *options, exits=3)
    assert project.git("diff", "--name-only", "main", "perpetuum/w") == "work.txt"


def test_a_copied_link_stays_one_unless_it_leads_to_the_owners_files(project, perpetuum):
    project.commit({".gitignore": "node_modules\n.env\n", "packages/own/index.js": ""})
    (project.outside / "data").write_text("outside")
    sh(project, "mkdir -p node_modules/.bin node_modules/t; echo cli > node_modules/t/cli; echo secret > .env")
    links = {".bin/t": "../t/cli", "own": "../packages/own", "env": "../.env", "far": project.outside / "data"}
    for name, end in links.items():
        (project.root / "node_modules" / name).symlink_to(end)
    perpetuum("run", "task", *ONCE, "--copy", "node_modules", exits=3)
    copied = worktree(project) / "node_modules"
    assert [name for name in links if (copied / name).is_symlink()] == [".bin/t", "own"]
    assert [(copied / name).read_text().strip() for name in (".bin/t", "env", "far")] == ["cli", "secret", "outside"]


def test_a_file_may_be_named_as_the_hosts_mention_one(project, perpetuum):
    (project.root / "to do.md").write_text("- [ ] Add a basket\n")
    assert "Add a basket" in perpetuum("run", "--task-file", "@to do.md", *IDLE, "--dry-run")
    perpetuum("import", "@to do.md")
    assert [unit["title"] for unit in project.status["plan"]] == ["Add a basket"]


def test_status_names_the_worktree_that_has_ungated_changes(project, perpetuum):
    agent = project.agent("import time; write('half', ''); (outside / 'begun').touch(); time.sleep(600)")
    with project.running("run", "task", "--worktree", "--name", "w", *agent) as runner:
        assert until((project.outside / "begun").exists, 60)
        perpetuum("cancel")
        runner.wait(60)
    assert f"git -C {worktree(project)} status" in perpetuum("status")
