"""Runs inside a sandbox on Linux, whose loopback is its own, and passes the given ports on to the machine's.

Each connection goes through the sandbox's proxy, which decides. A database client would not use that by itself.
This imports nothing of ours. It returns once every port is open, and its child ends with the sandbox.
"""

import os
import socket
import sys
import threading
from base64 import b64encode
from contextlib import suppress
from urllib.parse import unquote, urlsplit

CHUNK_BYTES = 65536


def main(addresses: list[str]) -> None:
    servers = {}
    for address in addresses:
        host, _, port = address.rpartition(":")
        with suppress(OSError):  # The proxy may have this port, or only root may open it.
            family = socket.AF_INET6 if host.startswith("[") else socket.AF_INET
            servers[address] = socket.create_server((host.strip("[]"), int(port)), family=family)
    if servers and not os.fork():
        for address, server in servers.items():
            threading.Thread(target=_serve, args=(server, address)).start()


def _serve(server: socket.socket, address: str) -> None:
    while True:
        threading.Thread(target=_pass_on, args=(server.accept()[0], address)).start()


def _pass_on(client: socket.socket, address: str) -> None:
    proxy = urlsplit(os.environ["HTTP_PROXY"])
    login = b64encode(unquote(f"{proxy.username}:{proxy.password}").encode()).decode()
    headers = f"Host: {address}\r\n" + (f"Proxy-Authorization: Basic {login}\r\n" if proxy.username else "")
    with suppress(OSError), client, socket.create_connection((proxy.hostname, proxy.port or 80)) as outside:
        outside.sendall(f"CONNECT {address} HTTP/1.1\r\n{headers}\r\n".encode())
        answer = b""
        # Byte by byte, because the server may speak first.
        while not answer.endswith(b"\r\n\r\n") and (byte := outside.recv(1)):
            answer += byte
        if answer.split()[1:2] == [b"200"]:
            (upward := threading.Thread(target=_copy, args=(client, outside))).start()
            _copy(outside, client)
            upward.join()


def _copy(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(CHUNK_BYTES):
            target.sendall(data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)


if __name__ == "__main__":
    main(sys.argv[1:])
