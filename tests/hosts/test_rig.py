import json
import socket

import pytest

from tests.rig import Say, loopback_only, until


@pytest.mark.hosts
def test_the_network_comes_back(model):
    outer = socket.create_server(("127.0.0.1", 0))
    with outer:
        with loopback_only() as isolated:
            if isolated:
                assert [name for _, name in socket.if_nameindex()][:1] == ["lo"]
                with pytest.raises(ConnectionRefusedError):
                    socket.create_connection(outer.getsockname())
        socket.create_connection(outer.getsockname()).close()


def test_codex_runs_a_hook_that_was_trusted_in_its_terminal(desk, model, terminal):
    hooks = {"Stop": [{"hooks": [{"type": "command", "command": "touch stopped"}]}]}
    (desk.home / ".codex/hooks.json").write_text(json.dumps({"hooks": hooks}))
    model.policy = lambda request: Say("pong")
    ui = terminal("codex")
    ui.say("ping;")
    ui.wait_for("pong")
    assert until((desk.repo / "stopped").exists)
    assert [request.fresh[-5:] for request in model.requests] == ["ping;"]


def test_the_plugin_installs_from_a_copy_of_the_project(host, desk):
    desk.install(host)
    assert "perpetuum" in desk.must(host, "plugin", "list")
    assert list(desk.home.glob(f".{host}/plugins/cache/**/perpetuum/hosts/base.py"))
