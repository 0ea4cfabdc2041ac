import pytest

PYTEST = "pytest -q -p no:cacheprovider"


@pytest.fixture
def token(tmp_path):
    """Stands for anything outside the checkout that a test needs."""
    (file := tmp_path / "token").touch()
    return file


def suite(token, others):
    tests = "".join(
        f"def test_other_{number}(): assert open('code.txt').read() == 'good'\n" for number in range(others)
    )
    needs_token = f"import os\ndef test_token(): assert os.path.exists({str(token)!r}), 'expired'\n"
    return {"test_it.py": needs_token + tests, "code.txt": "good", ".gitignore": "__pycache__/\n"}


def told(shop):
    return "\n".join(shop.told)


def test_a_repair_is_kept_without_the_test_that_the_last_good_tree_fails_too(shop, token):
    shop.commit(suite(token, 1))
    shop.begin(check=(PYTEST,), repairs=2)
    token.unlink()
    assert shop.attempt({"feature": ""}).outcome == "repair"
    assert shop.keeps(":").files == ("feature",)
    assert "test_token fails, so the cause is outside the agent's work: AssertionError: expired" in told(shop)
    assert "test_token: this also fails without your changes" in shop.brief
    shop.keeps("echo 'def test_more(): pass' >> test_it.py")
    assert "test_other_0" in shop.attempt({"code.txt": "bad"}).refusal.reason


def test_it_counts_again_once_it_passes(shop, token):
    tests = f"import os\ndef test_a(): pass\ndef test_b(): open({str(token)!r}); assert not os.path.exists('bug')"
    shop.commit(suite(token, 1) | {"test_it.py": tests})
    shop.begin(check=(PYTEST,))
    token.unlink()
    shop.refuses({"one": ""}, "test_b now fails")
    shop.keeps({"two": ""})
    assert "perpetuum restore 1" in told(shop)
    token.touch()
    shop.keeps({"three": ""})
    shop.refuses({"bug": ""}, "test_b now fails")


def test_a_claim_that_only_such_a_test_stands_against_pauses_and_is_never_verified_by_its_return(shop, token):
    shop.commit(suite(token, 1))
    shop.begin(check=(PYTEST,))
    token.unlink()
    shop.refuses({"one.txt": ""}, "now fails")
    assert not shop.keeps({"two.txt": ""}, claim=True).confirmed
    assert shop.state.phase == "paused"
    assert "test_it.py::test_token" in shop.state.why
    token.touch()
    shop.resume()
    claim = shop.attempt(claim=True)
    assert (claim.confirmed, claim.verified) == (True, False)


@pytest.mark.parametrize("counted", [True, False])
def test_with_too_little_left_to_gate_it_pauses_and_loses_nothing(shop, token, counted):
    shop.commit(suite(token, 0))
    shop.begin(check=(PYTEST if counted else f"cat {token}",))
    token.unlink()
    shop.refuses({"one": ""}, "now fails")
    assert shop.attempt({"two": ""}) is None
    for _ in range(2):
        assert shop.state.phase == "paused"
        assert ("expired" if counted else "No such file") in shop.state.why
        assert not shop.resume()
    token.touch()
    shop.resume()
    assert (shop.state.iterations, shop.state.worker.last.files, shop.state.kept) == (2, ("two",), 1)


def test_set_up_runs_again_and_may_cure_it(shop, token):
    shop.begin(check=(f"test -f {token}",), setup=f"touch {token}")
    token.unlink()
    shop.refuses({"one": ""}, "now fails")
    shop.keeps({"two": ""})
    assert "Running --setup again has cured that" in told(shop)


def test_a_set_up_that_fails_is_part_of_the_cause(shop, token):
    shop.begin(check=(f"test -f {token}",), setup="echo offline; exit 7")
    token.unlink()
    shop.refuses({"one": ""}, "now fails")
    shop.attempt({"two": ""})
    assert "--setup ended with status 7: offline" in shop.state.why


def test_the_agents_own_fault_stays_its_own_and_costs_one_look(shop, tmp_path):
    shop.begin(check=(f"test -e bug || echo >> {tmp_path}/good-runs; ! test -e bug",), repairs=3, setup="touch set-up")
    (tmp_path / "good-runs").unlink()
    outcomes = [shop.attempt({"bug": str(turn)}).outcome for turn in range(4)]
    assert outcomes == ["repair", "repair", "repair", "set_aside"]
    assert (tmp_path / "good-runs").read_text() == "\n"
    assert shop.work
    assert not (shop.root / "set-up").exists()


@pytest.fixture
def installed(shop):
    shop.commit({".gitignore": "node_modules/\n", "package.json": "4\n"})
    shop.write({"node_modules/dep": "4\n"})
    return "grep -q 4 node_modules/dep"


BUMP = "echo 5 | tee package.json > node_modules/dep"


def test_what_an_attempt_installed_is_no_excuse_and_goes_with_it(shop, installed):
    shop.begin(check=(installed,), setup="cp package.json node_modules/dep", repairs=1)
    assert shop.attempt(BUMP).outcome == "repair"
    assert shop.attempt({"try": ""}).outcome == "set_aside"
    assert shop.sh("cat node_modules/dep") == "4"
    shop.keeps({"next": ""})


def test_with_no_set_up_it_pauses_before_another_turn(shop, installed):
    shop.begin(check=(installed,))
    shop.refuses(BUMP, "now fails")
    assert not shop.work
    assert "--setup" in shop.state.why
    assert "Attempt 1 changed dependencies" in shop.state.why
    shop.write({"node_modules/dep": "4\n"})
    assert shop.resume()


def test_a_copy_that_lacks_an_ignored_file_of_the_agents_excuses_nothing(shop):
    tests = "def test_a(): pass\ndef test_b(): assert open('.env').read() and open('code').read() == 'good'\n"
    shop.commit({".gitignore": ".env\n__pycache__/\n", "test_it.py": tests, "code": "good"})
    shop.write({".env": "A=1\n"})
    shop.begin(check=(PYTEST,))
    shop.keeps("echo B=2 >> .env; touch first")
    for text in ("bad", "worse", "worst"):
        shop.refuses({"code": text}, "test_b now fails")
    assert "outside the agent's work" not in told(shop)


@pytest.mark.parametrize("options", [{"no_clean_copy": True}, {"four_rules": False}])
def test_without_copies_it_looks_once_the_attempt_has_left_the_checkout(shop, token, options):
    shop.commit(suite(token, 1))
    shop.begin(check=(PYTEST,), **options)
    token.unlink()
    shop.refuses({"one": ""}, "now fails")
    shop.refuses({"two": ""}, "now fails")
    shop.keeps({"three": ""})
    assert "perpetuum restore 2" in told(shop)


def test_a_commit_hook_that_lacks_its_program_pauses_the_loop(shop):
    shop.sh("mkdir -p .git/hooks; printf '#!/bin/sh\\nlint-staged-9\\n' > .git/hooks/pre-commit; chmod +x .git/hooks/*")
    shop.begin(repairs=2)
    assert shop.attempt({"work": ""}).outcome == "repair"
    assert shop.attempt({"work": "more"}) is None
    assert "A commit hook cannot run" in shop.state.why
    assert "lint-staged-9" in shop.state.why
    shop.sh("rm .git/hooks/pre-commit")
    shop.resume()
    assert shop.sh("git show HEAD:work") == "more"


@pytest.mark.parametrize("is_installed", [True, False])
def test_in_a_fresh_clone_the_set_up_runs_before_the_baseline(shop, is_installed):
    shop.commit({".gitignore": "node_modules/\n", "package.json": '{"dependencies": {"left": "1"}}'})
    shop.write({"node_modules/left": "the owner's"} if is_installed else {})
    shop.begin(check=("cat node_modules/left",), setup="mkdir -p node_modules; echo new > node_modules/left")
    assert shop.state.worker.measured.green
    assert shop.sh("cat node_modules/left") == ("the owner's" if is_installed else "new")


@pytest.mark.parametrize("options", [{}, {"no_clean_copy": True}])
def test_claims_with_no_change_are_not_blamed_for_ever_either(shop, token, options):
    shop.begin(check=(f"cat {token}",), **options)
    token.unlink()
    shop.pause()
    shop.resume()
    while shop.work and shop.state.iterations < 3:
        shop.attempt(claim=True)
    assert shop.state.iterations <= 2
    assert "On the last good tree too" in shop.state.why


def test_a_check_that_trips_over_our_own_folder_pauses_at_once(shop):
    shop.commit({"skipped": "nothing"})
    shop.begin(check=("! find . -name '*.md' | grep -v -f skipped",))
    assert shop.attempt({"work": ""}) is None
    assert "Have it leave out .perpetuum/" in shop.state.why
    shop.write({"skipped": ".perpetuum"})
    shop.resume()
    assert shop.state.worker.last.outcome == "kept"
