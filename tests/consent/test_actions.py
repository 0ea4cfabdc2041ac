import shlex
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from perpetuum.consent.actions import Action, permitted, risky_actions
from perpetuum.consent.guard import may_be_risky
from perpetuum.consent.shell import TooIntricate


@pytest.fixture
def found(tmp_path):
    """The actions in a shell line. Nothing is run, and whatever the parser finds must pass the prefilter too."""
    checkout = tmp_path / "repo"
    (checkout / ".git").mkdir(parents=True)
    (checkout / "outside").symlink_to("/usr")

    def find(line):
        actions = risky_actions("Bash", {"command": line}, checkout)
        assert may_be_risky(line) or not actions
        return actions

    return find


@pytest.mark.parametrize(
    "line",
    [
        "git   push  origin 'main'",
        "/usr/bin/git push origin main 2>&1 | tail -3",
        "make && git push origin main || true",
        "(cd sub; git push origin main) &",
        'echo "$(git push origin main)"',
        "out=`git push origin main`",
        "cat <(git push origin main)",
        "if true; then git push origin main; fi",
        "f() { git push origin main; }; f",
        "sh -c 'git push origin main'",
        """bash -lc "sh -ec 'git push origin main'" """,
        "bash -euo pipefail -c 'ls\ngit push origin main'",
        'sh -c "ls\ngit push origin main"',
        """sh -c '"$@"' sh git push origin main""",
        "eval 'git push' origin main",
        "trap 'git push origin main; ' EXIT",
        "A=1 env -u B C=2 sudo -u me timeout -s KILL 5 nohup git push origin main",
        "env -S 'git push origin main'",
        "time command git push origin main",
        "echo main | xargs -n 1 git push origin",
        "echo main | xargs -I{} git push origin {}",
        "g''it \"pu\"sh ori\\gin main",
        "$'\\x67it' push origin main",
        "gi\\\nt push \\\n  origin main",
        "git {push,origin} main",
        "a=pu; b=sh; git $a$b origin main",
        "c='git push'; $c origin main",
        'b=main; sh -c "git push origin $b"',
        "for b in main; do git push origin $b; done",
        "$(which git) push origin main",
        "git >/dev/null push origin main",
        "ls\n\\git push origin main",
        "a | b | c\ngit push origin main >log",
        "echo 'git push origin main' | sh",
        "bash <<< 'git push origin main'",
        "bash <<'EOF'\ngit push origin main\nEOF",
        "cat <<EOF | sh\ngit push origin main\nEOF",
        "cat <<EOF >f && git push origin main\ntext\nEOF",
        "cat <<EOF; git push origin main\ntext\nEOF",
        "cat <<EOF\n  $(git push origin main)\nEOF",
        "cat <<EOF\nrun `git push origin main`\nEOF",
        "git submodule foreach git push origin main",
    ],
)
def test_a_push_is_seen_however_it_is_written(found, tmp_path, line):
    folder = tmp_path / ("repo/sub" if "cd sub" in line else "repo")
    assert found(line) == [Action("push", "git push origin main", folder)]


RISKY = {
    "push": ["git -C x push", "git -c a=b --no-pager push -f", "git subtree push -P x o b", "git push -o --help"],
    "publish": [
        "npm publish",
        "npm --workspace a publish --dry-run=false",
        "pnpm -r publish",
        "python3.12 -m twine upload dist/*",
        "uv run --with twine twine upload x",
        "cargo +nightly publish",
        "docker buildx build --push .",
        "gh -R a/b release create v1",
    ],
    "deploy": ["npx -y vercel@latest --prod", "kubectl -n a apply -f x", "terraform -chdir=x apply", "sh ./deploy.sh"],
    "merge": ["gh pr merge 3 --squash", "glab mr merge", "gh api -X PUT repos/a/b/pulls/1/merge"],
    "tracker": [
        "gh issue close 3",
        "gh pr create --fill",
        "glab issue note 3 -m hi",
        "gh api repos/a/b/issues -f title=x",
        "gh api --method=delete repos/a/b/labels/x",
        "gh api graphql -f query='mutation { x }'",
    ],
    "destructive": [
        *(f"rm -rf {target}" for target in ["/", "~", "~/x", '"$HOME/x"', ".", "..", "*", ".*", ".git", ".git/refs"]),
        *(f"rm -rf {target}" for target in ["../repo", "../r*", '"$PWD"', "$x", '"$x/build"', "/tmp/*", "outside/"]),
        "rm -R build /etc/x",
        "rm --recursive {build,/opt}",
        "cd /usr && rm -rf build",
        "cd $somewhere; rm -rf build",
        "cat list | xargs rm -rf",
        "find ~ -name '*.log' -delete",
        "find . -delete",
        "find /opt -name x -exec rm -rf {} +",
        "git clean -xfd",
        "git reset HEAD~ --hard",
        "git checkout -- .",
        "git branch -D x",
        "git branch --delete --force x",
        "git update-ref -d refs/perpetuum/x",
        "git filter-branch --all",
        "git stash clear",
        "dd if=/dev/zero of=/dev/sda",
        "mkfs.ext4 /dev/sda1",
        "psql -c 'drop database app'",
        "echo 'DROP TABLE users' | mysql app",
    ],
    "control": [
        *(f"perpetuum {words}" for words in ["cancel", "pause", "resume", "answer Q1 yes", "nudge x", "loop", "prune"]),
        "perpetuum config --name a max_iterations 0",
        "python -m perpetuum run x",
        *(f"perpetuum {words}" for words in ["merge --squash", "drop 3", "remove --force", "cancel --all"]),
        "python3 -I /x/perpetuum/__main__.py cancel",
    ],
}


@pytest.mark.parametrize(("kind", "line"), [(kind, line) for kind, lines in RISKY.items() for line in lines])
def test_each_kind_is_recognised(found, kind, line):
    assert [action.kind for action in found(line)] == [kind]


@pytest.mark.parametrize(
    "line",
    [
        "",
        'echo "git push"',
        "echo git push; echo '$(git push)'",
        "ls # git push",
        "grep -r 'npm publish' .",
        "git commit -m 'git push later; rm -rf /'",
        "git commit -m \"$(cat <<'EOF'\nIt's time\n\ngit push\nEOF\n)\"",
        'cat > notes <<EOF\ngit push\nsay "$(date)"; git push\nEOF',
        "cat <<'EOF'\n$(git push)\nEOF",
        "python -c 'deploy'",
        "git stash push; git log --grep push; git -C push status; git push --help",
        "git clean -n -fd; git reset HEAD x; git branch -d x; git checkout -b x; git restore --staged .",
        "command -v deploy; npm publish --dry-run; npm install publish; docker build .; kubectl get pods",
        "rm -rf build dist/* *.egg-info .pytest_cache {a,b}/out outside /tmp/scratch; rm -f $file",
        "cd sub && rm -rf * ../build",
        "(cd /usr); rm -rf build/$name",
        'd=$(mktemp -d); rm -rf "$d" "$TMPDIR/x"',
        "for d in a b; do rm -rf $d; done",
        "find . -name __pycache__ | xargs rm -rf; find . -name x -exec rm -rf {} +; find . -name '*.pyc' -delete",
        "dd if=/dev/zero of=fixture.bin count=1; psql -c 'select 1'",
        "gh pr view 3; gh issue list; gh api repos/a/b; gh api -X GET search -f q=x; gh api graphql -f query='{a}'",
        "perpetuum status; perpetuum config; perpetuum config --name a max_iterations",
    ],
)
def test_ordinary_work_passes(found, line):
    assert found(line) == []


@pytest.mark.parametrize(
    ("home", "target", "precious"),
    [
        *(("users/me", target, True) for target in ["~", "~/", "~/x", "~/*", "~/$x", "../users", "../u*/m?/x"]),
        *(("users/me", target, False) for target in ["build", "../users/other", "../users/me2"]),
        *(("link", target, True) for target in ["~", "~/x", "../users/me"]),
        *((".", target, True) for target in ["~", "~/x", "~/repo", "~/repo/.git", "~/scratch", "~/r*/build"]),
        *((".", target, False) for target in ["build", "~/repo/build/*", "~/scratch/x"]),
        *(("repo/.cache/me", target, True) for target in ["~/x", ".cache"]),
        ("repo/.cache/me", "build", False),
        ("repo", "build", False),
        ("scratch", "~/x", True),
    ],
)
def test_the_home_is_precious_wherever_it_lies(found, tmp_path, monkeypatch, home, target, precious):
    (tmp_path / "link").symlink_to("users/me")
    monkeypatch.setenv("HOME", str(tmp_path / home))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "scratch" if home in (".", "scratch") else tmp_path))
    assert [action.kind for action in found(f"rm -rf {target}")] == ["destructive"] * precious


@pytest.mark.parametrize(
    ("branch", "line", "held"),
    [
        ("main", "git merge --no-ff fix/a", True),
        ("main", "git merge --abort; git merge-base a b; git log --merges", False),
        ("fix/a", "git merge main", False),
        ("fix/a", "git checkout main && git merge fix/a", True),
        ("fix/a", "git -C ../owner merge fix/a", True),
        ("fix/a", "cd ../owner; git merge fix/a", True),
    ],
)
def test_a_local_merge_is_held_where_it_reaches_a_shared_branch(found, tmp_path, branch, line, held):
    subprocess.run(["git", "init", "-q", "-b", branch, tmp_path / "repo"], check=True)
    assert [action.kind for action in found(line)] == ["merge"] * held


def test_every_action_of_a_chain_is_named_once(found, tmp_path):
    assert found("git -C x push; npm publish; git -C x push") == [
        Action("push", "git -C x push", tmp_path / "repo"),
        Action("publish", "npm publish", tmp_path / "repo"),
    ]


def test_the_text_keeps_quoted_words_whole(found):
    (action,) = found('n=7; gh issue comment $n --body "see  $n\n\nit\'s \\"done\\""')
    assert shlex.split(action.text) == ["gh", "issue", "comment", "7", "--body", 'see  7\n\nit\'s "done"']


def test_a_line_that_expands_without_end_is_refused(found):
    with pytest.raises(TooIntricate):
        found("a=xxxxxxxx; " + "a=$a$a$a$a; " * 40)


PIECES = ["git", "push", "rm", "-rf", "sh", "-c", "xargs", "env", "find", "cd", "a=", "$a", "<<E", "<<<", "for a in"]


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(st.sampled_from([*PIECES, *"\"'`$(){},;|&<>\\\n/é", " ", " ", " "]), max_size=14).map("".join))
def test_any_text_is_read_and_the_prefilter_misses_nothing(line):
    assert not risky_actions("Bash", {"command": line}) or may_be_risky(line)


@pytest.mark.parametrize(
    ("tool", "kind"),
    [
        ("mcp__github__create_issue", "tracker"),
        ("mcp__github__issue_write", "tracker"),
        ("mcp__claude_ai_Atlassian__transitionJiraIssue", "tracker"),
        ("mcp__gitlab__create_merge_request", "tracker"),
        ("mcp__github__merge_pull_request", "merge"),
        ("mcp__github__push_files", "push"),
        ("mcp__GitHub__create_or_update_file", "push"),
        ("mcp__github__get_pull_request_comments", None),
        ("mcp__gitlab__list_merge_requests", None),
        ("mcp__github__issue_read", None),
        ("mcp__filesystem__write_file", None),
        ("apply_patch", None),
    ],
)
def test_an_mcp_tool_is_judged_by_its_name(tool, kind):
    assert [action.kind for action in risky_actions(tool, {"command": "git push"})] == ([kind] if kind else [])


def test_consent_to_an_mcp_call_is_bound_to_its_arguments():
    (action,) = risky_actions("mcp__github__create_issue", {"title": "It broke", "labels": ["a"]})
    assert action.text == """mcp__github__create_issue 'labels=["a"]' 'title=It broke'"""
    assert permitted(action, ["mcp__github__create_*"])
    assert not permitted(action, ["mcp__github__update_issue", "*"])


@pytest.mark.parametrize(
    ("line", "allowed"),
    [
        ("git push origin fix/a", True),
        ("git push origin 'fix/a/b'", True),
        ("git push origin main", False),
        ("git push origin fix/a --force", False),
        ("git push origin fix/a >log --force", False),
        ("git push origin fix/a main", False),
        ("git push origin fix/x:main", False),
        ("git push origin +fix/a", False),
        ("git push origin fix/$rest", False),
        ("git push origin 'fix/*'", False),
        ("cat more | xargs git push origin fix/a", False),
        ("git push fork topic", True),
        ("git push fork --mirror", False),
        ("git push fork :main", False),
        ("gh issue comment 3 --body 'Fixed: see a1b2'", True),
        ("rm -rf /srv/cache/a", True),
        ("rm -rf /srv/cache/../db", False),
        ("perpetuum cancel", False),
        ("perpetuum board-order --name other", False),
    ],
)
def test_a_standing_permission_covers_only_what_it_says(found, line, allowed):
    patterns = ["it's", "git push origin fix/*", "git push fork *", "gh issue comment * --body *"]
    (action,) = found(line)
    assert permitted(action, [*patterns, "rm -rf /srv/cache/*", "perpetuum *"]) is allowed
