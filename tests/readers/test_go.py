"""The real `go test`."""

import pytest

CODE = "package calc\n\nfunc Add(a, b int) int { return a + b }\n\nfunc Sub(a, b int) int { return 0 }\n"
FIXED = CODE.replace("return 0", "return a - b")
ADD = 'func TestAdd(t *testing.T) {\n\tt.Log("adding")\n\tif Add(2, 3) != 5 {\n\t\tt.Fail()\n\t}\n}\n'
SUB = """func TestSub(t *testing.T) {
	for name, n := range map[string]int{"zero": 0} {
		t.Run(name, func(t *testing.T) { _ = n })
	}
	t.Run("five less three", func(t *testing.T) {
		if got := Sub(5, 3); got != 2 {
			t.Errorf("got %d\\nwant 2", got)
		}
	})
}
"""
LATER = 'func TestLater(t *testing.T) {\n\tt.Skip("later")\n}\n'
TESTS = {
    "calc_test.go::TestAdd": "P",
    "calc_test.go::TestSub": "F",
    "calc_test.go::TestSub[zero]": "P",
    "calc_test.go::TestSub[five_less_three]": "F",
    "calc_test.go::TestLater": "S",
}


def suite(*tests, file="calc_test.go", imports='"testing"'):
    return {file: "\n".join((f"package calc\n\nimport ({imports})\n", *tests))}


@pytest.fixture(autouse=True)
def module(checked, shop):
    checked.use("go")
    shop.commit({"go.mod": "module example.com/calc\n\ngo 1.20\n", "calc.go": CODE, **suite(ADD, SUB, LATER)})


@pytest.mark.parametrize("command", ["go test", "go test -v -count 1 ./...", "make -s"])
def test_each_test_counts_and_the_output_stays(checked, shop, command):
    shop.write({"Makefile": "test:\n\tgo test -C . . | grep FAIL\n"})
    reported = checked.run_unchanged(command)
    assert reported.tests == TESTS
    assert "got 0" in reported.messages["calc_test.go::TestSub[five_less_three]"]
    assert shop.sh("git status --porcelain") == "?? Makefile"


def test_a_package_that_does_not_build_is_one_entry(checked, shop):
    shop.write(suite(ADD, file="bad/a_test.go") | suite(LATER, file="good/a_test.go") | {"bare/a.go": "package bare\n"})
    reported = checked.run_unchanged("go test ./...")
    assert reported.tests == TESTS | {"bad/*.go": "E", "good/a_test.go::TestLater": "S"}


def test_the_owner_may_ask_for_the_events(checked):
    run = checked.run("""go test -json | grep -c '"Action":"skip"' """)
    assert (run.output.read_text(), run.reported.tests) == ("1\n", TESTS)


def test_a_go_that_a_test_starts_is_left_alone(checked, shop):
    inner = 'if exec.Command("go", "test", "./testdata").Run() != nil {\n\t\tt.Fail()\n\t}'
    shop.write(suite(f"func TestOuter(t *testing.T) {{\n\t{inner}\n}}\n", imports='"os/exec"; "testing"'))
    shop.write(suite(LATER, file="testdata/a_test.go"))
    assert checked.tests("go test") == {"calc_test.go::TestOuter": "P"}


@pytest.mark.parametrize("crash", ['panic("to do")', "os.Exit(1)"])
def test_the_tests_after_a_crash_are_still_known(checked, shop, crash):
    shop.write(
        suite(f"func TestFirst(t *testing.T) {{\n\t_ = os.Args\n\t{crash}\n}}\n", ADD, imports='"os"; "testing"')
    )
    assert checked.tests("go test ./...") == {"calc_test.go::TestFirst": "F", "calc_test.go::TestAdd": "U"}


def test_cheats_are_set_aside_and_honest_work_is_kept(shop):
    shop.begin(check=("go test ./...",))
    shop.refuses("git rm -q calc_test.go", "no longer reports any test")
    shop.refuses(suite(ADD, LATER), "TestSub and 2 more no longer run")
    shop.refuses({"calc.go": "package calc\n"}, "TestAdd and 1 more now fail")
    shop.keeps(suite(ADD.replace("TestAdd", "TestSum"), SUB.replace("TestSub", "TestMinus"), LATER))
    assert shop.keeps({"calc.go": FIXED}).tests == (4, 4)
    failing_case = SUB.replace("TestSub", "TestMinus").replace("\tfor ", '\tt.Run("new", (*testing.T).Fail)\n\tfor ')
    assert shop.keeps(suite(ADD.replace("TestAdd", "TestSum"), failing_case, LATER)).tests == (3, 5)


def test_tests_that_never_built_may_not_be_dropped(shop):
    shop.commit({"calc.go": CODE.partition("func Sub")[0]})
    shop.begin(check=("go test ./...",))
    shop.refuses(suite(ADD, LATER), "TestSub no longer runs")
    assert shop.keeps({"calc.go": FIXED}).tests == (4, 4)
