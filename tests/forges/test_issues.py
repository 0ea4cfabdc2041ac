import pytest

from perpetuum.core.errors import ForgeTrouble
from perpetuum.forges.table import open_forge


def test_open_issues_with_the_label_come_from_every_page_with_their_open_blockers(hub, project):
    done, elsewhere = hub.issue("Done"), hub.issue("Not for the agent", labels=["bug"])
    hub.close(done)
    plain = [hub.issue(f"Part {number}") for number in range(6)]
    last = hub.issue("Größe 🎉", "One\r\nTwo", labels=["bug", "agent"], blocked_by=[done, elsewhere, *plain])
    forge = open_forge(project.root)

    tickets = forge.tickets("agent")

    assert [ticket.key for ticket in tickets] == [f"#{number}" for number in (*plain, last)]
    assert (tickets[-1].title, tickets[-1].body) == ("Größe 🎉", "One\nTwo")
    assert tickets[-1].url.endswith(f"/{hub.name}/issues/{last}")
    assert set(tickets[-1].blocked_by) == {f"#{number}" for number in (elsewhere, *plain)}
    assert forge.tickets("no such label") == []
    keys = (f"#{done}", f"#{elsewhere}", f"{hub.name}#{last}", "#999", "SHOP-1")
    assert [forge.is_open(key) for key in keys] == [False, True, True, False, False]


@pytest.mark.parametrize("token", ["", "0123456789abcdef0123456789abcdef01234567"])
def test_a_missing_or_wrong_token_is_named_and_never_repeated(hub, project, monkeypatch, token):
    variable = next(name for name in hub.env if name.endswith("TOKEN"))
    monkeypatch.setenv(variable, token)
    forge = open_forge(project.root)

    for ask in (lambda: forge.tickets("agent"), lambda: forge.is_open("#1")):
        with pytest.raises(ForgeTrouble, match=f"Set {variable}") as raised:
            ask()
        assert not raised.value.passing
        assert "0123456789" not in f"{raised.value} {forge.address}"
