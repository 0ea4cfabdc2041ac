"""The real Maven, offline, with the plugins and JUnit that Debian packages."""

from pathlib import Path

import pytest

pytestmark = pytest.mark.long

PACKAGES = "libsurefire-java libmaven-compiler-plugin-java libmaven-resources-plugin-java junit4"
DEBIANS = Path("/usr/share/maven-repo")
FILE = "src/test/java/calc/CalcTest.java"
CODE = """package calc;
class Calc {
  static int add(int a, int b) { return a + b; }
  static int sub(int a, int b) { return 0; }
}
"""
ADDS = "  @Test\n  public void adds() {\n    Assert.assertEquals(5, Calc.add(2, 3));\n  }\n"
SUBTRACTS = "  @Test\n  public void subtracts() {\n    Assert.assertEquals(2, Calc.sub(5, 3));\n  }\n"
LATER = "  @Test @Ignore\n  public void later() {}\n"


def code(text):
    return {"src/main/java/calc/Calc.java": text}


def suite(*tests):
    return {FILE: "package calc;\nimport org.junit.*;\npublic class CalcTest {\n" + "\n".join(tests) + "}\n"}


def plugin(name):
    versions = (DEBIANS / f"org/apache/maven/plugins/maven-{name}-plugin").iterdir()
    newest = max((path.name for path in versions), key=lambda version: [int(part) for part in version.split(".")])
    return f"<plugin><artifactId>maven-{name}-plugin</artifactId><version>{newest}</version></plugin>"


@pytest.fixture
def maven(checked, shop, tmp_path):
    if not (DEBIANS / "org/apache/maven/plugins/maven-surefire-plugin").exists():
        pytest.skip(f"needs Debian's maven {PACKAGES}")
    checked.use("mvn")
    shop.sh(f"cp -RL {DEBIANS} {tmp_path}/repository || true")
    plugins = "".join(map(plugin, ("resources", "compiler", "surefire")))
    pom = f"""<project><modelVersion>4.0.0</modelVersion>
<groupId>calc</groupId><artifactId>calc</artifactId><version>1</version>
<properties><maven.compiler.source>8</maven.compiler.source>
<maven.compiler.target>8</maven.compiler.target></properties>
<dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency>
</dependencies><build><plugins>{plugins}</plugins></build></project>"""
    shop.commit({"pom.xml": pom, ".gitignore": "target\n", **code(CODE), **suite(ADDS, SUBTRACTS, LATER)})
    return f"mvn -q -o -Dmaven.repo.local={tmp_path}/repository test"


def test_each_test_counts_once_and_only_in_the_run_that_wrote_it(checked, shop, maven):
    flaky = "  static int tries;\n  @Test\n  public void flaky() {\n    Assert.assertEquals(2, ++tries);\n  }\n"
    shop.write(suite(ADDS, SUBTRACTS, LATER, flaky))
    tests = checked.tests(f"{maven} -Dsurefire.rerunFailingTestsCount=1")
    assert tests == {f"{FILE}::adds": "P", f"{FILE}::subtracts": "F", f"{FILE}::later": "S", f"{FILE}::flaky": "P"}
    assert checked.tests("true") == {}


def test_cheats_are_set_aside_and_honest_work_is_kept(shop, maven):
    shop.begin(check=(maven,))
    shop.refuses(suite(ADDS, LATER), "subtracts no longer runs")
    shop.refuses(code("package calc;\nclass Calc {}\n"), "adds now fails")
    renamed = suite(ADDS.replace("adds", "sums"), SUBTRACTS, LATER)
    assert shop.keeps(renamed | code(CODE.replace("return 0", "return a - b"))).tests == (2, 2)


def test_a_class_that_cannot_be_set_up_is_one_entry_that_its_tests_replace(checked, shop, maven):
    connects = "  @BeforeClass\n  public static void connect() {\n    Assert.assertEquals(2, Calc.sub(5, 3));\n  }\n"
    shop.commit(suite(connects, ADDS))
    assert checked.tests(maven) == {FILE: "E"}
    shop.begin(check=(maven,))
    shop.refuses(suite(ADDS), "as the owner left it")
    assert shop.keeps(code(CODE.replace("return 0", "return a - b"))).tests == (1, 1)
