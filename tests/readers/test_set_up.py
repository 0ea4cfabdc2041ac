"""What the readers do to any check."""

import shutil


def test_a_program_that_is_not_installed_does_not_seem_to_be(checked, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert not checked.run("command -v go || command -v cargo || command -v node || command -v ctest").green


def test_a_call_that_runs_no_tests_reaches_the_program_as_it_was_made(checked, shop, monkeypatch):
    shop.write({"tools/go": '#!/bin/sh\nprintf "%s|" "$@" "$PATH"; cat; exit 7\n'})
    shop.sh("chmod +x tools/go")
    path = f"{shop.root}/tools:{shutil.which('cat').removesuffix('/cat')}"
    monkeypatch.setenv("PATH", path)
    run = checked.run("echo in | go run ./test 'a b' ''")
    assert (run.finished.status, run.output.read_text()) == (7, f"run|./test|a b||{path}|in\n")
    assert run.reported.reports == 0


def test_no_name_holds_the_path_of_the_checkout(checked, shop):
    source = "import os, pytest\n@pytest.mark.parametrize('path', [__file__, os.getcwd()])\ndef test_it(path): pass\n"
    shop.write({"test_it.py": source})
    assert list(checked.tests("pytest")) == ["test_it.py::test_it[test_it.py]", "test_it.py::test_it[.]"]
