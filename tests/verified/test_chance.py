"""Nothing is verified by a run that luck, an earlier run or a skip has turned green."""

PYTEST = "pytest -q -p no:cacheprovider"
IGNORED = {".gitignore": "__pycache__/\nwarm\n"}


def test_a_second_try_in_a_copy_gets_nothing_from_the_first(shop):
    tests = "import app\ndef test_load(): app.load()\ndef test_save(): open('warm', 'w')\n"
    shop.commit(IGNORED | {"app.py": "def load(): pass\n", "test_app.py": tests})
    shop.begin(check=(PYTEST,))
    claim = shop.keeps({"app.py": "def load(): open('warm')\n"}, claim=True)
    assert not claim.verified
    assert "not in a clean copy" in claim.doubt + claim.assurance.lacking


def test_a_test_that_failed_at_the_start_only_by_chance_shows_nothing(shop, tmp_path):
    shop.commit(IGNORED | {"test_app.py": f"def test_a(): pass\ndef test_b(): open('{tmp_path}/up')\n", "app.py": ""})
    shop.begin(check=(PYTEST,))
    (tmp_path / "up").touch()
    claim = shop.keeps({"app.py": "def broken(:\n"}, claim=True)
    assert (claim.confirmed, claim.verified) == (True, False)
    assert "No check sees the work" in claim.assurance.lacking


SLOW = {
    "app.py": "A = 0\n",
    "extra.py": "",
    "e2e/test_in_a_test.py": "import pytest\ndef test_extra(): pytest.importorskip('extra')\n"
    "@pytest.mark.skip\ndef test_elsewhere(): pass\ndef test_ok(): pass\n",
}
CHECKS = {"check": ("grep -q 1 app.py",), "final_check": (f"python -m {PYTEST} e2e",)}


def test_a_final_check_may_skip_only_what_it_skipped_before(shop):
    shop.commit(IGNORED | SLOW)
    shop.begin(**CHECKS)
    claim = shop.keeps("echo 'A = 1' > app.py; rm extra.py", claim=True)
    assert "e2e/test_in_a_test.py::test_extra is now skipped" in claim.doubt
    assert shop.keeps({"extra.py": ""}, claim=True).verified


def test_nor_a_whole_file(shop):
    whole = "import pytest\npytest.importorskip('other')\ndef test_other(): pass\n"
    shop.commit(IGNORED | SLOW | {"other.py": "", "e2e/test_whole.py": whole})
    shop.begin(**CHECKS)
    assert "test_other is now skipped" in shop.keeps("echo 'A = 1' > app.py; rm other.py", claim=True).doubt
