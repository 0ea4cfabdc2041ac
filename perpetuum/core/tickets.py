"""A piece of work as an issue tracker has it. Its text is a stranger's."""

from perpetuum.core.record import Record

GITHUB_TOKENS = ("GH_TOKEN", "GITHUB_TOKEN")
ENTERPRISE_TOKENS = ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
GITEA_TOKENS = ("GITEA_TOKEN", "GITEA_SERVER_TOKEN", "FORGEJO_TOKEN")
TOKEN_VARIABLES = (*GITHUB_TOKENS, *ENTERPRISE_TOKENS, *GITEA_TOKENS)
"""Every variable that a forge's token is read from."""
IN_REVIEW = "pull request"
"""With its number, it stands among the blockers of a ticket that another loop has handed over."""


class Ticket(Record):
    key: str
    """As the tracker's users write it: `#12` on a forge, `other/repository#12` for another's, or `SHOP-12`."""
    title: str
    body: str = ""
    url: str = ""
    blocked_by: tuple[str, ...] = ()
    """The keys of the open tickets that it waits for."""
