"""Stands before a gRPC server as a hosted one's front does: it wants TLS, a client's certificate and an API key."""

import socket
import ssl
import subprocess
import threading
from contextlib import contextmanager, suppress
from select import select

from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.events import RequestReceived

API_KEY = "a-key-for-the-test-fleet"


def _certificates(folder):
    """A CA, and one certificate of its making that serves both sides."""
    new = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2"]
    leaf = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "subjectAltName=DNS:localhost"]
    leaf += ["-addext", "basicConstraints=CA:FALSE"]
    for name, options in (("ca", []), ("own", leaf)):
        files = ["-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem"]
        subprocess.run([*new, *files, *options], cwd=folder, check=True, capture_output=True)


def _relay(context, plain, port):
    reader, is_let_in = H2Connection(H2Configuration(client_side=False)), False
    with (
        suppress(OSError),
        context.wrap_socket(plain, server_side=True) as client,
        socket.create_connection(("127.0.0.1", port)) as server,
    ):
        while data := (source := select([client, server], [], [])[0][0]).recv(65536):
            if source is client and not is_let_in:
                for request in (each for each in reader.receive_data(data) if isinstance(each, RequestReceived)):
                    if not (is_let_in := dict(request.headers).get(b"authorization") == f"Bearer {API_KEY}".encode()):
                        return _turn_away(reader, request, client)
            (server if source is client else client).sendall(data)
    return None


def _turn_away(reader, request, client):
    reader.clear_outbound_data_buffer()
    answer = {":status": "200", "content-type": "application/grpc", "grpc-status": "16", "grpc-message": "Wrong key"}
    reader.send_headers(request.stream_id, list(answer.items()), end_stream=True)
    client.sendall(b"\0\0\0\4\0\0\0\0\0" + reader.data_to_send())  # After empty settings, which have to come first.
    while client.recv(65536):
        pass


@contextmanager
def tls_front(folder, port):
    """Yields its address, and the environment that gets a client through."""
    _certificates(folder)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=folder / "ca.pem")
    context.verify_mode = ssl.CERT_REQUIRED
    context.load_cert_chain(folder / "own.pem", folder / "own.key")
    context.set_alpn_protocols(["h2"])

    def accept_all():
        with suppress(OSError):
            while True:
                threading.Thread(target=_relay, args=(context, listener.accept()[0], port), daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept_all, daemon=True).start()
        settings = {
            "TEMPORAL_API_KEY": API_KEY,
            "TEMPORAL_TLS_SERVER_CA_CERT_PATH": str(folder / "ca.pem"),
            "TEMPORAL_TLS_CLIENT_CERT_PATH": str(folder / "own.pem"),
            "TEMPORAL_TLS_CLIENT_KEY_PATH": str(folder / "own.key"),
        }
        yield f"localhost:{listener.getsockname()[1]}", settings
