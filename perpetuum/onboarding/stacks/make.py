"""Make, only where nothing else was found, since its targets mostly run the same tools."""

import re

from perpetuum.onboarding.stacks.base import Suggestions


def suggest(found: Suggestions) -> None:
    if found.checks or not (name := found.has("GNUmakefile", "Makefile", "makefile")):
        return
    rules = re.findall(r"(?m)^([\w -]+):(?!:?=)(.*(?:\n\t.*)*)", found.text(name))
    recipes = {target: recipe for targets, recipe in rules for target in targets.split()}
    tests = "test" if "test" in recipes else "check"
    if tests in recipes:
        found.checks[f"make {tests}"] = f"from {name}"
    if "lint" in recipes and "lint" in recipes.get(tests, "").split():
        found.left_out.append(f"lint is left to `make {tests}`.")
    elif "lint" in recipes:
        found.checks["make lint"] = f"from {name}"
