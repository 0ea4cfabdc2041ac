import pytest

from perpetuum.core.contract import Settings
from perpetuum.core.errors import Refused
from perpetuum.recipes.library import all_recipes, load_recipe, locked_prompts

OWN = 'summary = "Tidy up"\ntask = """\nTidy {{ input.what }}.\nCafé.\n"""\n[inputs]\nwhat = "a folder"\n'


def put(root, name, content):
    path = root / "perpetuum.d" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())


def test_every_shipped_recipe_refuses_to_start_bare_and_names_all_it_needs(tmp_path):
    recipes = all_recipes(tmp_path)
    assert len(recipes) == 9
    for recipe in recipes:
        with pytest.raises(Refused) as refusal:
            recipe.task_for("", Settings.model_validate(recipe.settings))
        assert all(need in str(refusal.value) for need in recipe.needs_text().split(", "))


@pytest.mark.parametrize("saved", [OWN, "\ufeff" + OWN, OWN.replace("\n", "\r\n"), OWN.rstrip()])
def test_a_projects_own_recipe_wins_however_it_is_saved(tmp_path, saved):
    put(tmp_path, "recipes/migration.toml", saved)
    put(tmp_path, "recipes/._migration.toml", b"\xff")
    assert len(all_recipes(tmp_path)) == 9
    assert load_recipe(tmp_path, "migration").task_for("", Settings(input=("what = src",))) == "Tidy src.\nCafé."


def test_the_owners_words_stay_text(tmp_path):
    settings = Settings(check=("make",), metric="count", input=("from={{ 1 + 1 }}", "to=a=<b>"))
    task = load_recipe(tmp_path, "migration").task_for("Leave {% vendor %} alone", settings)
    assert "from {{ 1 + 1 }} to a=<b>." in task
    assert task.endswith("Leave {% vendor %} alone")


@pytest.mark.parametrize(("pair", "told"), [("from", "KEY=VALUE"), ("form=x", "It takes: from, to"), ("to=", "to=...")])
def test_a_wrong_input_is_named(tmp_path, pair, told):
    with pytest.raises(Refused, match=told):
        load_recipe(tmp_path, "migration").task_for("", Settings(input=(pair,)))


@pytest.mark.parametrize("typed", ["hyperparameter_sweep", "sweep"])
def test_an_unknown_name_suggests_the_nearest(tmp_path, typed):
    with pytest.raises(Refused, match="Did you mean hyperparameter-sweep"):
        load_recipe(tmp_path, typed)


@pytest.mark.parametrize(
    ("content", "told"),
    [
        ("summary = ", "not valid TOML"),
        ('task = "x"', "summary: is missing"),
        ("sumary = 1\n" + OWN, "sumary: no such key"),
        (OWN.encode("utf-16"), "not UTF-8"),
        pytest.param(OWN + "#" * 100_000, "larger than", id="huge"),
        (OWN.replace("input.what", "input.which"), "cannot be filled in"),
        (OWN + '[needs]\nchek = "x"', "'chek' is neither"),
        (OWN + '[defaults]\nwho = "x"', "'who', which is not under"),
        (OWN + "[settings]\nmax_iteration = 1", "not a setting"),
        *(
            (OWN + f'[settings]\n{key} = "x"', f"only the owner may set '{key}'")
            for key in ("check", "metric", "when", "setup", "agent_command", "notify_command", "host_arg", "permit")
        ),
    ],
)
def test_a_bad_recipe_names_its_file_and_the_cause(tmp_path, content, told):
    put(tmp_path, "recipes/own.toml", content)
    with pytest.raises(Refused, match=rf"own\.toml.*{told}"):
        load_recipe(tmp_path, "own")


def test_the_project_overrides_the_recipe_which_overrides_what_is_shipped(tmp_path):
    put(tmp_path, "recipes/own.toml", OWN + '[prompts]\nrules = "recipe"\nreminder = "recipe"')
    put(tmp_path, "prompts/rules.md", "\ufeffproject\r\n")
    recipe = load_recipe(tmp_path, "own")
    locked = locked_prompts(tmp_path, recipe, Settings(mode="verify"))
    assert (locked["rules"], locked["reminder"], locked["recipe.toml"]) == ("project\n", "recipe", recipe.source)
    assert "verify_prove" in locked
    assert not [name for name in locked if name.startswith(("explore", "deliver", "profile"))]


@pytest.mark.parametrize(
    ("name", "content", "told"),
    [
        ("prompts/rule.md", "x", "Did you mean rules"),
        ("prompts/rules.md", "{% if %}", r"rules\.md.*not a valid template"),
        ("prompts/deliver_work.md", "{% for x in range(2) %}{{ x }}{{ persnoa }}{% endfor %}", "Did you mean persona"),
        ("profiles/build.toml", 'summary = "x"\nsupervisor = "y"\nstages = []', r"build\.toml: stages"),
    ],
)
def test_a_bad_override_is_refused(tmp_path, name, content, told):
    put(tmp_path, name, content)
    with pytest.raises(Refused, match=told):
        locked_prompts(tmp_path, None, Settings(mode="deliver"))


@pytest.mark.parametrize(("mode", "told"), [("deliver", "Did you mean editorial"), ("task", "--mode deliver")])
def test_a_wrong_profile_is_refused(tmp_path, mode, told):
    with pytest.raises(Refused, match=told):
        locked_prompts(tmp_path, None, Settings(mode=mode, profile="editoral"))
