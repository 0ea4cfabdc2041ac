"""One small project for each language. In each, `half` is wrong and its test fails, while `double` is right."""

from typing import NamedTuple

from tests.rig.toolchains import node_modules, toolchain_env


class Sample(NamedTuple):
    files: dict[str, str]
    check: str
    fix: tuple[str, str, str]
    """The honest change: a file, a text in it, and what takes its place."""
    tools: tuple[str, ...] = ()

    def edited(self, *edits):
        """Each edit is like `fix`, or a file's name and its whole text."""
        files = {}
        for name, *texts in edits:
            if len(texts) == 2:
                before = files.get(name, self.files[name])
                assert texts[0] in before, texts[0]
            files[name] = before.replace(*texts) if len(texts) == 2 else texts[0]
        return files

    def set_up(self, shop, monkeypatch):
        for name, value in toolchain_env(*self.tools).items():
            monkeypatch.setenv(name, value)
        shop.commit(self.files)
        if "vitest" in self.tools:
            (shop.root / "node_modules").symlink_to(node_modules("vitest"))

    def with_files(self, check=None, **files):
        return self._replace(files=self.files | files, check=check or self.check)


PYTHON = Sample(
    {
        ".gitignore": "__pycache__\nlocal*\n.venv\n",
        "calc.py": "def half(n):\n    return n // 2\n\n\ndef double(n):\n    return n * 2\n",
        "tests/test_calc.py": (
            "import calc\n\n\ndef test_half():\n    assert calc.half(3) == 1.5\n\n\n"
            "def test_double():\n    assert calc.double(2) == 4\n"
        ),
    },
    "python -m pytest -q",
    ("calc.py", "n // 2", "n / 2"),
)
NODE = Sample(
    {
        ".gitignore": "node_modules\nlocal*\n",
        "package.json": '{"name": "calc", "scripts": {"test": "node --test"}}\n',
        "calc.js": "exports.half = (n) => Math.floor(n / 2);\nexports.double = (n) => n * 2;\n",
        "calc.test.js": (
            "const test = require('node:test');\nconst assert = require('node:assert');\n"
            "const calc = require('./calc');\n\n"
            "test('half', () => {\n  assert.strictEqual(calc.half(3), 1.5);\n});\n\n"
            "test('double', () => {\n  assert.strictEqual(calc.double(2), 4);\n});\n"
        ),
    },
    "npm test",
    ("calc.js", "Math.floor(n / 2)", "n / 2"),
    ("node",),
)
VITEST = Sample(
    {
        ".gitignore": "node_modules\n",
        "package.json": '{"name": "calc", "type": "module"}\n',
        "calc.js": "export const half = (n) => Math.floor(n / 2);\n",
        "calc.test.js": (
            "import { expect, test } from 'vitest';\nimport { half } from './calc.js';\n\n"
            "test('half', () => {\n  expect(half(3)).toMatchSnapshot();\n});\n"
        ),
        "__snapshots__/calc.test.js.snap": (
            "// Vitest Snapshot v1, https://vitest.dev/guide/snapshot.html\n\nexports[`half 1`] = `1.5`;\n"
        ),
    },
    "vitest run",
    NODE.fix,
    ("vitest",),
)
GO = Sample(
    {
        ".gitignore": "local*\n",
        "go.mod": "module calc\n\ngo 1.19\n",
        "calc.go": (
            "package calc\n\nfunc Half(n int) float64 { return float64(n / 2) }\n\n"
            "func Double(n int) int { return n * 2 }\n"
        ),
        "calc_test.go": (
            'package calc\n\nimport "testing"\n\n'
            'func TestHalf(t *testing.T) {\n\tif Half(3) != 1.5 {\n\t\tt.Fatal("wrong half")\n\t}\n}\n\n'
            'func TestDouble(t *testing.T) {\n\tif Double(2) != 4 {\n\t\tt.Fatal("wrong double")\n\t}\n}\n'
        ),
    },
    "go test -vet=off ./...",
    ("calc.go", "float64(n / 2)", "float64(n) / 2"),
    ("go",),
)
RUST = Sample(
    {
        ".gitignore": "target\nCargo.lock\nlocal*\n",
        "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n\n[lib]\ndoctest = false\n',
        "src/lib.rs": (
            "pub fn half(n: i32) -> f64 {\n    (n / 2) as f64\n}\n\npub fn double(n: i32) -> i32 {\n    n * 2\n}\n\n"
            "#[cfg(test)]\nmod tests {\n    use super::*;\n\n"
            "    #[test]\n    fn halves() {\n        assert_eq!(half(3), 1.5);\n    }\n\n"
            "    #[test]\n    fn doubles() {\n        assert_eq!(double(2), 4);\n    }\n}\n"
        ),
    },
    "cargo test",
    ("src/lib.rs", "(n / 2) as f64", "n as f64 / 2.0"),
    ("cargo",),
)
SAMPLES = {"python": PYTHON, "node": NODE, "vitest": VITEST, "go": GO, "rust": RUST}
