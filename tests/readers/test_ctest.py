"""The real CTest."""

import pytest

PROJECT = """cmake_minimum_required(VERSION 3.16)
project(calc NONE)
enable_testing()
add_test(NAME easy COMMAND true)
add_test(NAME hard COMMAND false)
add_test(NAME off COMMAND false)
add_test(NAME skips COMMAND false)
add_test(NAME unbuilt COMMAND no-such-program)
set_tests_properties(off PROPERTIES DISABLED TRUE)
set_tests_properties(skips PROPERTIES SKIP_RETURN_CODE 1)
"""
TESTS = {"easy": "P", "hard": "F", "off": "S", "skips": "S", "unbuilt": "F"}


@pytest.fixture(autouse=True)
def configured(checked, shop):
    checked.use("ctest")
    shop.commit({"CMakeLists.txt": PROJECT, ".gitignore": "build\n"})
    shop.sh("cmake -B build")


@pytest.mark.parametrize(
    "command",
    [
        "ctest --test-dir build --repeat until-pass:2",
        "cd build && ctest -Q",
        "ctest --test-dir build --output-junit owners.xml -Q",
        "make -s -C build test",
    ],
)
def test_each_test_counts_and_the_output_stays(checked, command):
    assert checked.run_unchanged(f"{command} 2>&1 | sed 's/[0-9.]* sec$/0 sec/'").tests == TESTS


def test_a_disabled_test_is_no_pass_in_the_owners_report(checked):
    tests = checked.tests("ctest --test-dir build --output-junit owners.xml", junit="build/owners.xml")
    assert (len(tests), [outcome for name, outcome in tests.items() if name.endswith("off")]) == (5, ["S"])


def test_cmake_remembers_no_shim(checked, shop):
    shop.write({"CMakeLists.txt": PROJECT + "find_program(FOUND ctest)\n"})
    assert checked.run("cmake -B build").green
    assert shop.sh("sed -n 's/^FOUND:FILEPATH=//p' build/CMakeCache.txt") == shop.sh("command -v ctest")
