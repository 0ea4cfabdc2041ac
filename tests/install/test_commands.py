"""The command files and the skill, as each host reads them."""

import json
import re

import click

from perpetuum.cli.main import cli
from tests.rig import REPOSITORY, Say, Shell, Tool, in_order

CONTEXT = click.Context(cli)
VISIBLE = {name for name in cli.list_commands(CONTEXT) if not cli.get_command(CONTEXT, name).hidden}
SKILL = REPOSITORY / "skills/perpetuum/SKILL.md"


def parts_of(file):
    _, head, body = file.read_text().split("---\n", 2)
    return dict(line.split(": ", 1) for line in head.splitlines()), body


def options_of(*names):
    return {option for name in names for each in cli.get_command(CONTEXT, name).params for option in each.opts}


def test_each_visible_command_has_its_files_and_no_other_has():
    assert {file.stem for file in (REPOSITORY / "commands").iterdir()} == VISIBLE
    assert {folder.name for folder in (REPOSITORY / ".codex-plugin/skills").iterdir()} == VISIBLE


def test_the_files_agree_with_each_other_and_with_the_parser():
    bodies = set()
    for name in VISIBLE:
        folder = REPOSITORY / ".codex-plugin/skills" / name
        (command, body), (skill, text) = parts_of(REPOSITORY / f"commands/{name}.md"), parts_of(folder / "SKILL.md")
        assert skill == {"name": name, "description": command["description"]}
        assert command["disable-model-invocation"] == "true"
        assert (folder / "agents/openai.yaml").read_text() == "policy:\n  allow_implicit_invocation: false\n"
        assert set(re.findall(r"--[\w-]+", command["argument-hint"])) <= options_of(name), name
        bodies.add((body, text))
    ((body, _),) = bodies
    assert "$" not in body and "!`" not in body, "Claude Code would expand it"


def test_the_skill_names_only_real_options():
    assert set(re.findall(r"--[a-z][\w-]+", SKILL.read_text())) <= options_of("run")


def test_the_model_is_offered_the_skill_and_no_command(desk, host):
    desk.install(host)
    desk.prompt(host, "hello")
    offered = json.dumps(desk.model.requests[-1].body)
    assert set(re.findall(r"perpetuum:(\w+)", offered)) == {"perpetuum"}
    if host == "codex":  # By default it lists skills by name alone.
        desk.prompt(host, "hello", "--disable", "omit_skill_descriptions")
        offered = json.dumps(desk.model.requests[-1].body)
    assert "Starts and steers perpetuum loops" in offered


def test_what_the_skill_tells_the_model_to_run_works_and_starts_nothing(desk, host):
    desk.install(host)
    (desk.bin / "perpetuum").unlink()

    def follow(request):
        if host == "claude":
            opening = Tool("Skill", {"skill": "perpetuum:perpetuum"})
        else:
            (file,) = desk.home.glob(".codex/plugins/cache/*/*/*/skills/perpetuum/SKILL.md")
            opening = Shell(f"cat {file}")
        preview = "perpetuum run 'tidy up' --check 'touch ran' --max-iterations 7 --dry-run"
        desk.model.policy = in_order(Shell("perpetuum recipes"), Shell(preview), Say("Shall I start it?"))
        return opening

    desk.model.policy = follow
    desk.prompt(host, "use perpetuum to tidy up")
    seen = desk.model.requests[-1].text
    assert "You carry out what" in seen and "ci-triage" in seen and "iteration 1 of 7" in seen, seen[-3000:]
    assert not (desk.repo / ".git/perpetuum").exists() and not (desk.repo / "ran").exists()


def test_the_skill_can_be_typed_by_its_name(desk, host):
    desk.install(host)
    desk.prompt(host, {"claude": "/", "codex": "$"}[host] + "perpetuum:perpetuum tidy up overnight")
    assert "You carry out what the owner says" in desk.model.requests[-1].text


def test_without_hooks_the_model_is_told_to_give_the_cure(desk, host):
    desk.install(host)
    if host == "claude":
        desk.claude("/perpetuum:loop $(touch ran)", "--settings", '{"disableAllHooks": true}')
    else:
        desk.codex("$perpetuum:loop $(touch ran)")
    assert "Nothing was done, because perpetuum's hooks did not run" in desk.model.requests[-1].text
    assert not (desk.repo / ".git/perpetuum").exists() and not (desk.repo / "ran").exists()
