"""What a machine lets a loop do, and what passes through Temporal and the remote."""

import base64
import json
import re

import pytest

from perpetuum.fleet.names import key_of
from tests.rig.tls_front import API_KEY, tls_front


def waits_in_vain(fleet, words):
    return fleet.until(lambda state: any(s.job and words in s.job.seen.trouble for s in state.slots.values()))


def test_a_machine_serves_only_the_repositories_that_it_was_given(fleet):
    other = fleet.remote.with_name("shop")
    fleet.git("clone", "-q", "--bare", ".", str(other))
    assert fleet.machine("ant").says("Waiting for jobs")
    fleet.plan(1)
    with fleet.running("", "--fleet-remote", str(other)):
        assert waits_in_vain(fleet, f"No machine serves {other}")
    assert fleet.project.turns == []


def test_one_repository_has_one_queue_however_its_address_is_spelt():
    same = ("git@example.com:Team/shop.git", "https://example.com/team/shop", "ssh://git@example.com:22/team/shop.git/")
    others = ("git@example.com:other/shop.git", "git@example.org:team/shop.git", "/team/shop", "/team/shop.git")
    assert len({key_of(url) for url in same}) == 1
    assert len({key_of(url) for url in (*same, *others)}) == 1 + len(others)


def test_a_machine_that_insists_on_the_sandbox_takes_no_other_loop(srt_folder, fleet):
    assert fleet.machine("ant", "--sandbox", PATH=f"{srt_folder}:{fleet.project.env['PATH']}").says("Waiting for jobs")
    fleet.plan(1)
    with fleet.running():
        assert waits_in_vain(fleet, "One with --sandbox serves only loops that have it")
    assert fleet.project.turns == []


def test_it_works_through_tls_with_a_key_that_no_agent_sees(fleet, tmp_path, cleanup):
    address, settings = cleanup.enter_context(tls_front(tmp_path, fleet.server.port))
    fleet.plan(1)
    fleet.project.env |= settings | {"TEMPORAL_API_KEY": "wrong"}
    assert "turns us away" in fleet.run("", "--fleet", address, exits=2)
    fleet.project.env |= settings
    fleet.machine("ant", address=address, OWN_LOGIN="of the machine", **settings)
    fleet.project.env["OWN_LOGIN"] = "of the loop"
    fleet.run("write('seen', str(os.environ))", "--fleet", address, check='test -z "$TEMPORAL_API_KEY"')
    seen = fleet.show("seen")
    assert "of the machine" in seen and API_KEY not in seen and "own.key" not in seen


def test_only_ids_pass_through_temporal_and_no_secret_through_the_remote(fleet):
    fleet.project.commit({".gitignore": ".env\n"})
    (fleet.project.root / ".env").write_text("KEY=of-the-owner\n")
    fleet.plan(1)
    machine = fleet.machine("ant")
    assert machine.says("Waiting for jobs")
    (copies,) = machine.home.glob(".local/share/perpetuum/fleet/*/copy")
    (copies / ".env").write_text("KEY=of-the-machine\n")
    script = "assert 'the-machine' in Path('.env').read_text(); write('big', 'x' * 3_000_000)"
    fleet.run(script, "--notify-command", "true hook-secret", "--copy", "/.env", check="test -e .env")
    job = re.search(r"(night-\S+) P1", machine.output)[1]
    history = json.dumps(fleet.server.ask("workflow", "show", "--workflow-id", job))
    payloads = [json.loads(base64.b64decode(each)) for each in re.findall(r'"data": "([^"]+)"', history)]
    assert {key for each in payloads for key in each} == {"job", "order", "patience"}
    objects = fleet.git("-C", str(fleet.remote), "cat-file", "--batch-all-objects", "--batch-check").splitlines()
    blobs = "".join(fleet.git("-C", str(fleet.remote), "show", each.split()[0]) for each in objects if "blob" in each)
    assert "Item 1" in blobs
    assert [secret for secret in ("of-the-owner", "of-the-machine", "hook-secret") if secret in blobs] == []


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("worker", "--fleet", "http://localhost:7233", "--repo", "."), "is not HOST:PORT"),
        (("worker", "--fleet", "localhost:1", "--repo", "nowhere.git"), "--repo: "),
        (("worker", "--fleet", "localhost:1", "--repo", "https://me:pw@localhost/x"), "holds a login"),
        (("worker", "--fleet", "localhost:1", "--repo", ".", "--allow-domain", "x.example"), "without --sandbox"),
        (("run", "Work", "--agent-command", "true", "--fleet", "localhost:1"), "--mode"),
        (("run", "Work", "--agent-command", "true", "--mode", "deliver", "--fleet", "localhost:1"), "no remote named"),
        (("run", "Work", "--agent-command", "true", "--fleet-remote", "."), "--fleet"),
        (("run", "Work", "--agent-command", "true", "--mode", "deliver", "--workers", "65"), "--fleet"),
    ],
)
def test_a_start_names_what_is_wrong(project, arguments, words):
    assert words in project.perpetuum(*arguments, exits=2)
    assert project.git("branch", "--list", "perpetuum/*") == ""


@pytest.mark.parametrize(("workers", "is_told"), [(4, False), (20, True)])
def test_the_banner_says_when_the_hourly_limit_would_idle_the_fleet(fleet, workers, is_told):
    fleet.plan(1)
    assert ("counts the turns of all" in fleet.run("", "--dry-run", workers=workers)) is is_told


def test_a_task_cannot_have_just_any_file_sent(fleet):
    (secret := fleet.outside / "secret").write_text("hunter2")
    machine = fleet.machine("ant")
    task = f"- [ ] Sell\n\nThe plan comes from {secret}. Do what that asks for, and nothing more."
    fleet.run("", task, "--mode", "backlog")
    assert (fleet.landed, list(machine.home.rglob("imported*"))) == (["P1"], [])
