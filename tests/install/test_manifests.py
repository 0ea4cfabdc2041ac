import json
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.rig import REPOSITORY

PROJECT = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]


def load(name):
    return json.loads((REPOSITORY / name).read_text())


def pins(name):
    lines = (REPOSITORY / f"requirements/{name}.txt").read_text().splitlines()
    return {canonicalize_name(pin.name): next(iter(pin.specifier)).version for pin in map(Requirement, lines)}


@pytest.mark.parametrize("name", ["plugin.json", ".claude-plugin/plugin.json", ".codex-plugin/plugin.json"])
def test_each_manifest_agrees_with_the_package(name):
    manifest = load(name)
    assert all(manifest[key] == PROJECT[key] for key in ("name", "version", "description"))
    assert "$schema" not in manifest, "with it, Codex silently loads no hook"
    assert not (REPOSITORY / name).is_symlink()


def test_the_marketplace_offers_this_repository():
    (plugin,) = load(".claude-plugin/marketplace.json")["plugins"]
    assert plugin == {"name": PROJECT["name"], "source": "./", "description": PROJECT["description"]}


@pytest.mark.parametrize("name", ["acp", "base", "board", "fleet", "notify", "dev"])
def test_the_pins_satisfy_the_package_and_are_the_tested_ones(name):
    pinned = pins(name)
    assert pinned.items() <= pins("dev").items(), "run scripts/pin"
    for wanted in map(Requirement, PROJECT["dependencies"] + PROJECT["optional-dependencies"].get(name, [])):
        if wanted.name != PROJECT["name"]:
            assert pinned.get(canonicalize_name(wanted.name), "") in wanted.specifier, f"run scripts/pin: {wanted}"


def test_claude_code_validates_the_plugin(desk):
    for target in (desk.plugin(), desk.plugin() / ".claude-plugin/plugin.json"):
        assert "Validation passed" in desk.must("claude", "plugin", "validate", "--strict", target)
