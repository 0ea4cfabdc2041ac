"""Sends events to a loop's webhook, signed as GitHub signs them."""

import hmac
import os
import socket
from contextlib import closing
from http.client import HTTPConnection

from perpetuum.triggers import secret

KEY = "a key for the endurance run"


class Sender:
    def __init__(self):
        os.environ[secret.VARIABLE] = KEY
        with socket.create_server(("127.0.0.1", 0)) as spare:
            self.port = spare.getsockname()[1]

    def send(self, delivery, body, **headers):
        """Returns the HTTP status."""
        signature = hmac.digest(KEY.encode(), body.encode(), "sha256").hex()
        headers |= {"X-Hub-Signature-256": f"sha256={signature}", "X-GitHub-Delivery": delivery}
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=120)) as connection:
            connection.request("POST", "/", body, headers)
            return connection.getresponse().status

    def listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
