"""What the settings offer is what the tables hold."""

import click

from perpetuum.cli.main import cli
from perpetuum.core.options import KEYS, choices_of
from perpetuum.doctor import hosts as examined
from perpetuum.hosts.table import HOSTS, PRESETS, agent_for, session_for, transcript_for
from perpetuum.modes.table import MODES, mode_named
from perpetuum.triggers.table import TRIGGERS


def test_hosts():
    assert (*HOSTS, *PRESETS) == choices_of("host") == choices_of("judge_host")
    assert tuple(HOSTS) == tuple(examined.HOSTS)
    assert [agent_for(name, None).name for name in PRESETS] == list(PRESETS)
    for host in HOSTS:
        assert agent_for(host, None).name == host
        assert session_for(host).prefix.endswith("perpetuum:") and transcript_for(host).cursor(None) in ("", "{}")


def test_modes():
    assert tuple(MODES) == choices_of("mode")
    assert all(callable(mode_named(name).choose) for name in MODES)


def test_triggers():
    assert TRIGGERS.keys() <= set(KEYS)


def test_commands():
    context = click.Context(cli)
    assert [cli.get_command(context, name).name for name in cli.list_commands(context)] == cli.list_commands(context)
