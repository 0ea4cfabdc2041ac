"""JavaScript: the scripts of package.json, with the package manager that the lock file shows."""

import re
from collections.abc import Mapping

from perpetuum.onboarding.stacks.base import Suggestions

_MANAGERS = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "package-lock.json": "npm",
    "npm-shrinkwrap.json": "npm",
}
# `npm ci` empties node_modules first, so a registry that is down would leave the owner with nothing.
_NPM_INSTALL = "npm install --no-save"
_YARN_2 = "\n__metadata:"
"""In the lock file of that version and later ones."""
_LINTERS = r"\b(?:eslint|oxlint|biome|xo|standard|jshint|tsc|vue-tsc)(?=[\s\"']|$)"
_NO_CHECK = r"no test specified|--watch(All)?(?![=\w])|--fix\b|--write\b"


def suggest(found: Suggestions) -> None:
    if not (package := found.table("package.json")):
        return
    manager = _install(found, package)
    # Plug'n'Play finds packages by their path from this checkout, so each copy has to install anew.
    first = "yarn install --immutable && " if manager == "yarn" and _uses_plug_n_play(found) else ""
    scripts = {name: str(script or "") for name, script in found.table("package.json", "scripts").items()}
    already = {"your pre-commit hook": _unfolded(found.at_commit, scripts)}
    for name in ("test", "lint", "typecheck", "type-check"):
        # A check has to end by itself, and to leave the files alone.
        if not scripts.get(name) or re.search(_NO_CHECK, scripts[name]):
            continue
        if name != "test" and (by := next((by for by in already if _covers(already[by], scripts[name])), None)):
            found.left_out.append(f"{name} is left to {by}.")
            continue
        command = f"{manager} test" if name == "test" and manager != "bun" else f"{manager} run {name}"
        already[f"the {name} script"] = whole = _unfolded(f"run {name}", scripts)
        watches = re.search(r"react-scripts test|vitest(?! run)", whole)
        found.checks[first + (f"CI=1 {command}" if watches else command)] = "from package.json"


def _install(found: Suggestions, package: Mapping[str, object]) -> str:
    """Returns the package manager."""
    named = str(package.get("packageManager", "")).partition("@")[0]
    lock = found.nearest(*sorted(_MANAGERS, key=lambda name: _MANAGERS[name] != named))
    manager = _MANAGERS[lock.name] if lock else named if named in _MANAGERS.values() else "npm"
    needs_any = package.keys() & {"dependencies", "devDependencies", "workspaces"}
    if lock:
        frozen = "--immutable" if _YARN_2 in found.text(lock) else "--frozen-lockfile"
        found.install_from(lock, _NPM_INSTALL if manager == "npm" else f"{manager} install {frozen}", beside_it=True)
    elif needs_any and manager == "npm":
        found.installs[_NPM_INSTALL] = "from package.json"
    top = lock.parent if lock else found.folder
    found.is_installed &= not needs_any or any((top / name).exists() for name in ("node_modules", ".pnp.cjs"))
    return manager


def _uses_plug_n_play(found: Suggestions) -> bool:
    lock, settings = (found.text(found.nearest(name) or name) for name in ("yarn.lock", ".yarnrc.yml"))
    return _YARN_2 in lock and not re.search(r"(?m)^nodeLinker:\W*(?:node-modules|pnpm)", settings)


def _unfolded(line: str, scripts: Mapping[str, str]) -> str:
    """With every script that it calls, however indirectly."""
    lines, left = [line], dict(scripts)
    for each in lines:
        calls = re.findall(r"\b(?:run|npm|pnpm|yarn|run-[sp]|concurrently)\b([^&|;\n]*)", each)
        for word in re.findall(r"[\w:*-]+", " ".join(calls).replace("npm:", "")):
            called = "(?:pre|post)?" + re.escape(word).replace(r"\*", ".*")
            lines += [left.pop(name) for name in list(left) if re.fullmatch(called, name)]
    return "\n".join(lines)


def _covers(text: str, script: str) -> bool:
    if re.search(rf"(?m)^{re.escape(script)}$", text):
        return True
    linters = [set(re.findall(_LINTERS, command)) for command in re.split(r"&&|;", script)]
    return all(each and each <= set(re.findall(_LINTERS, text, re.MULTILINE)) for each in linters)
