"""Finds recipes, profiles and prompts: the shipped ones, and the project's own, which beat them."""

import tomllib
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import TypeVar

from minijinja import Environment, TemplateError
from pydantic import ValidationError

from perpetuum.core.contract import PROJECT_FOLDER, Settings
from perpetuum.core.errors import Refused
from perpetuum.core.record import Record
from perpetuum.modes import profile
from perpetuum.modes.table import MODES
from perpetuum.recipes.recipe import Recipe
from perpetuum.system.files import read_text
from perpetuum.system.installation import templates_dir

FILE_BYTES = 100_000
RECIPE_LOCKED_AS = "recipe.toml"
_BUILT_IN = {"range", "dict", "namespace"}

R = TypeVar("R", bound=Record)


def load_recipe(root: Path, name: str) -> Recipe:
    return _recipe(_named(root, "recipe", name))


def all_recipes(root: Path) -> list[Recipe]:
    return [_recipe(path) for _, path in sorted(_available(root, "recipe").items())]


def locked_prompts(root: Path, recipe: Recipe | None, settings: Settings) -> dict[str, str]:
    """All the text that a loop will ever take from templates, so that no update changes it."""
    prompts = {name: read_text(path, FILE_BYTES) for name, path in _files(templates_dir() / "prompts", ".md").items()}
    overrides = [(name, text, f"The recipe {recipe.name}") for name, text in recipe.prompts.items()] if recipe else []
    own = _files(root / PROJECT_FOLDER / "prompts", ".md")
    known = {variable for text in prompts.values() for variable in _variables(text)} if overrides or own else set()
    for name, text, origin in (
        *overrides,
        *((name, read_text(path, FILE_BYTES), str(path)) for name, path in own.items()),
    ):
        if name not in prompts:
            raise Refused(f"{origin} overrides no prompt: none is named {name!r}. {_suggestion(name, prompts)}")
        try:
            Environment().add_template(name, text)
        except TemplateError as error:
            raise Refused(f"{origin}: the prompt {name!r} is not a valid template: {error.message}") from error
        if unknown := _variables(text) - known - _BUILT_IN:
            raise Refused(f"{origin}: no prompt has a variable {min(unknown)!r}. {_suggestion(min(unknown), known)}")
        prompts[name] = text
    unused = tuple(f"{mode}_" for mode, traits in MODES.items() if traits.keeps_queue and mode != settings.mode)
    locked = {name: text for name, text in prompts.items() if not name.startswith(unused)}
    if MODES[settings.mode].has_profile:
        path = _named(root, "profile", settings.profile or profile.DEFAULT)
        locked[profile.LOCKED_AS] = text = read_text(path, FILE_BYTES)
        _parse(profile.Profile, path, text)
    elif settings.profile:
        raise Refused("A profile shapes a delivery. Add --mode deliver, or leave --profile out.")
    return locked | ({RECIPE_LOCKED_AS: recipe.source} if recipe else {})


def _variables(template: str) -> set[str]:
    return Environment().undeclared_variables_in_str(template)


def _recipe(path: Path) -> Recipe:
    text = read_text(path, FILE_BYTES)
    recipe = _parse(Recipe, path, text, name=path.stem, source=text)
    if stray := recipe.defaults.keys() - recipe.inputs.keys():
        raise Refused(f"{path}: [defaults] has {min(stray)!r}, which is not under [inputs].")
    try:
        recipe.fill("task", dict.fromkeys(recipe.inputs, "value"))
    except Refused as error:
        cause = str(error).splitlines()[0]
        raise Refused(f"{path}: {cause}. It may use `task`, and `input.KEY` for each key of [inputs].") from error
    return recipe


def _parse(kind: type[R], path: Path, text: str, **known: str) -> R:
    try:
        return kind.model_validate(tomllib.loads(text) | known)
    except tomllib.TOMLDecodeError as error:
        raise Refused(f"{path} is not valid TOML: {error}") from error
    except ValidationError as error:
        causes = (f"{'.'.join(map(str, each['loc']))}: {_cause(each['type'], each['msg'])}" for each in error.errors())
        raise Refused(f"{path}: {'; '.join(causes)}.") from error


def _cause(kind: str, message: str) -> str:
    return {"missing": "is missing", "extra_forbidden": "no such key"}.get(kind, message.removeprefix("Value error, "))


def _named(root: Path, kind: str, name: str) -> Path:
    available = _available(root, kind)
    if name not in available:
        raise Refused(f"No {kind} is named {name!r}. {_suggestion(name, available)}")
    return available[name]


def _suggestion(name: str, known: Iterable[str]) -> str:
    names = sorted(known)
    nearest = get_close_matches(name.lower(), names, n=1) or [each for each in names if name.lower() in each][:1]
    return f"Did you mean {nearest[0]}?" if nearest else f"There are: {', '.join(names)}."


def _available(root: Path, kind: str) -> dict[str, Path]:
    return _files(templates_dir() / f"{kind}s", ".toml") | _files(root / PROJECT_FOLDER / f"{kind}s", ".toml")


def _files(folder: Path, suffix: str) -> dict[str, Path]:
    paths = sorted(folder.glob("[!.]*"))  # Editors and file managers leave hidden files beside the real ones.
    return {path.stem: path for path in paths if path.suffix.lower() == suffix}
