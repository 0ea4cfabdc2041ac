import os
import sys
import venv

import pytest

from perpetuum.execution.base import Command
from perpetuum.execution.local import LocalExecutor
from perpetuum.execution.redirected import RedirectedExecutor
from perpetuum.workspace.clean_copy import clean_copy
from perpetuum.workspace.surroundings import SMALL_BYTES


def in_a_copy(shop, tmp_path, line):
    """What the command prints in a copy of the last good tree."""
    checkout, position, output = shop.engine.custody.checkout, shop.state.worker.position, tmp_path / "output"
    with clean_copy(checkout, position.head, position.tree, position.exact) as copy:
        executor = RedirectedExecutor(LocalExecutor(shop.loop.tag), checkout.root, copy.root)
        assert executor.run(Command(line, copy.root, output, 60)).ok, output.read_text()
    assert not copy.root.exists()
    return output.read_text().split()


def test_it_has_the_owners_files_and_none_of_the_agents(shop, tmp_path):
    shop.commit({".gitignore": "*.local\n", "code": "committed\n"})
    shop.write({"code": "edited\n", "owner.local": "settings\n", "huge.local": ""})
    os.truncate(shop.root / "huge.local", SMALL_BYTES + 1)
    shop.begin()
    shop.keeps("echo fix > agent.local; touch kept")
    shop.agent("touch ungated")
    tracked = shop.sh("git ls-tree --name-only HEAD | grep -v '^[.]'").split()
    assert in_a_copy(shop, tmp_path, "ls; cat code") == [*sorted([*tracked, "owner.local"]), "edited"]


def test_nothing_that_is_written_in_it_reaches_the_owner(shop, tmp_path):
    (data := tmp_path / "data").write_text("precious\n")
    shop.sh(f"ln -s {data} tracked-link")
    shop.commit({".gitignore": "*.db\n", "code": "one\n"})
    shop.sh(f"echo rows > dev.db; ln -s {data} linked.db")
    shop.begin()
    before = shop.files(), shop.sh("git for-each-ref; git status --porcelain; git config --local --list")
    files = f"tracked-link dev.db linked.db code {shop.root}/code"
    writes = f"grep -q precious tracked-link || exit; for each in {files}; do echo x > $each; done"
    in_a_copy(shop, tmp_path, f"{writes}; git commit -qam Check; git tag v1; git config a.b c")
    assert (shop.files(), shop.sh("git for-each-ref; git status --porcelain; git config --local --list")) == before
    assert data.read_text() == "precious\n"


def test_an_editable_install_leads_to_the_copy(shop, tmp_path):
    shop.commit({".gitignore": ".venv\n", "src/thing.py": "WHERE = 'copy'\n"})
    venv.create(shop.root / ".venv", symlinks=True)
    packages = shop.root / f".venv/lib/python3.{sys.version_info.minor}/site-packages"
    (packages / "thing.pth").write_text(f"{shop.root}/src\n")
    shop.begin()
    shop.write({"src/thing.py": "WHERE = 'original'\n"})
    assert in_a_copy(shop, tmp_path, ".venv/bin/python -c 'import thing; print(thing.WHERE)'") == ["copy"]


def test_a_workspace_link_leads_to_the_copy(shop, tmp_path):
    shop.commit({".gitignore": "node_modules\n", "packages/ours/index.js": "copy\n"})
    shop.write({"node_modules/theirs/index.js": "dependency\n"})
    shop.sh("mkdir node_modules/@team; ln -s ../../packages/ours node_modules/@team/ours")
    shop.begin()
    shop.write({"packages/ours/index.js": "original\n"})
    line = "cat node_modules/@team/ours/index.js node_modules/theirs/index.js"
    assert in_a_copy(shop, tmp_path, line) == ["copy", "dependency"]


@pytest.mark.parametrize("inside", [True, False], ids=["in the checkout", "elsewhere"])
def test_an_install_in_it_leaves_the_owners_environment_as_it_was(shop, tmp_path, inside):
    shop.commit({".gitignore": ".venv\n", "src/thing.py": ""})
    venv.create(environment := (shop.root if inside else tmp_path) / ".venv", symlinks=True)
    pointer = environment / f"lib/python3.{sys.version_info.minor}/site-packages/thing.pth"
    pointer.write_text(f"{shop.root}/src\n")
    (module := pointer.with_name("other.py")).write_text("old = 1\n")
    shop.begin()
    install = "p = pathlib.Path(site.getsitepackages()[0]); (p / 'thing.pth').write_text(f'{os.getcwd()}/src\\n')"
    install += "; (p / 'other.py').unlink()" * inside
    python = ".venv/bin/python" if inside else f"{environment}/bin/python"
    in_a_copy(shop, tmp_path, f'{python} -c "import os, pathlib, site, other; {install}"')
    assert (pointer.read_text(), module.read_text()) == (f"{shop.root}/src\n", "old = 1\n")


def test_an_editable_install_from_elsewhere_finds_nothing_that_the_copy_lacks(shop, tmp_path):
    shop.commit({"src/thing.py": "", "src/sitecustomize.py": "print('customized')\n"})
    venv.create(tmp_path / "venv", symlinks=True)
    (tmp_path / f"venv/lib/python3.{sys.version_info.minor}/site-packages/thing.pth").write_text(f"{shop.root}/src\n")
    shop.begin()
    shop.write({"src/ungated.py": ""})
    look = "import thing, importlib.util; print(importlib.util.find_spec('ungated'))"
    assert in_a_copy(shop, tmp_path, f'{tmp_path}/venv/bin/python -c "{look}"') == ["customized", "None"]
