"""`board --web` in each real host: the owner gets a link, and the model gets nothing."""

import json
import re

from tests.board.machine import Served
from tests.session.conftest import Owner
from tests.session.test_interactive import Held, queue

LINK = r"http://127\.0\.0\.1:\d+/([\w-]{32})/"


def opened(screen):
    link = re.search(LINK, screen.wait_for(LINK))
    status, _, headers = Served("", 0).request(link[0])
    assert status == 303
    address = link[0].replace(f"/{link[1]}/", headers["Location"])
    assert Served("", 0).request(link[0])[0] == 403
    return Served(address, 0), link[1], address.split("/")[3]


def test_the_link_reaches_the_owner_alone_and_its_board_steers_the_sessions_loop(desk, host, terminal):
    owner, second, fourth = Owner(desk, host), Held(), Held()
    worker, screen, sent = owner.script({2: second, 4: fourth}), terminal(host), []
    desk.model.policy = lambda request: sent.append(json.dumps(request.body)) or worker(request)
    screen.say(f"{owner.prefix}board --web")
    _, *secrets = opened(screen)
    screen.say(f"{owner.prefix}loop task --max-iterations 50")
    second.wait()
    queue(owner, screen, "board --web --read-only")
    second.released.set()
    fourth.wait()
