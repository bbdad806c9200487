"""A mock of DISCO's server, on loopback. Federation has its rules, faults included, and
tests/federate/test_captures.py holds them against recorded traffic. Mock is the wire."""

import base64
import contextlib
import hashlib
import json
import math
import socket
import ssl
import struct
import threading
from array import array
from collections.abc import Callable, Sequence
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from message_pack import Extension, pack, unpack

Json = dict[str, Any]
Peer = Callable[[Json], None]
NAMES = """NewFederatedNodeInfo WaitingForMoreParticipants EnoughParticipants SendPayload
           ReceiveServerPayload ParticipantsUpdate""".split()
WELCOME, WAIT, GO, UPLOAD, REPLY, COUNT = range(6)
TYPES: dict[str, Sequence[int | str]] = {"A": range(7, 13), "B": range(15, 21), "C": NAMES}


def values_of(payload: bytes) -> list[float]:
    return [v for tensor in unpack(payload) for v in array("f", tensor["data"].data)]


def payload_of(shapes: Sequence[Sequence[int]], values: Sequence[float]) -> bytes:
    tensors, at = [], 0
    for shape in shapes:
        data = array("f", values[at : at + math.prod(shape)]).tobytes()
        tensors.append({"shape": list(shape), "data": Extension(0x17, data)})
        at += math.prod(shape)
    return pack(tensors)


def shapes_of(payload: bytes) -> list[list[int]]:
    return [tensor["shape"] for tensor in unpack(payload)]


def initial_payload(model: bytes) -> bytes:
    artifacts = next(part for part in unpack(model) if isinstance(part, dict))
    shapes = [spec["shape"] for spec in artifacts["weightSpecs"] if "group" not in spec]
    return payload_of(shapes, array("f", artifacts["weightData"].data))


class Federation:
    """Dialect A is the one that was recorded. B and C follow what later sources say."""

    def __init__(self, payload: bytes, least: int = 1, dialect: str = "A") -> None:
        self.payload, self.least, self.dialect, self.round = payload, least, dialect, 0
        self.sockets: list[Peer] = []
        self.greeted: list[Peer] = []
        self.owed: list[Peer] = []
        self.uploads: dict[Peer, bytes] = {}
        self.heard: list[Json] = []
        self.waits = False

    def tell(self, peer: Peer, kind: int, **fields: Any) -> None:
        peer({"type": TYPES[self.dialect][kind], **fields})

    def tell_weights(self, peer: Peer, kind: int, number: int, **fields: Any) -> None:
        is_nil = kind == WELCOME and not number and self.dialect != "A"
        fields |= {"payload": None if is_nil else self.payload, "round": number}
        self.tell(peer, kind, nbOfParticipants=len(self.greeted), **fields)

    def open(self, peer: Peer) -> None:
        self.sockets.append(peer)

    def hear(self, peer: Peer, message: Json) -> None:
        self.heard.append(message)
        if message["type"] == ("ClientConnected" if self.dialect == "C" else 0):
            self.greet(peer)
        elif message["type"] == TYPES[self.dialect][UPLOAD]:
            self.take(peer, message)
        elif self.dialect == "C":
            peer({"type": "CrashClient", "reason": "no such message"})

    def greet(self, peer: Peer) -> None:
        self.greeted += [peer] * (peer not in self.greeted)
        too_few = len(self.greeted) < self.least
        self.tell_weights(peer, WELCOME, self.round, id="x", waitForMoreParticipants=too_few)
        for other in self.greeted:
            if other is not peer and self.waits and not too_few:
                self.tell(other, GO)
            if self.dialect != "A":
                self.tell(other, COUNT, nbOfParticipants=len(self.greeted))
        self.waits = too_few

    def take(self, peer: Peer, message: Json) -> None:
        if message["round"] < self.round:
            return self.tell_weights(peer, REPLY, self.round - 1)
        self.uploads[peer] = message["payload"]
        self.owed.append(peer)
        if len(self.uploads) < len(self.sockets) or len(self.sockets) < self.least:
            return
        columns = zip(*map(values_of, self.uploads.values()))
        mean = [sum(column) / len(column) for column in columns]
        self.payload = payload_of(shapes_of(message["payload"]), mean)
        self.round += 1
        owed, self.owed, self.uploads = self.owed, [], {}
        for other in owed:
            if other in self.sockets:
                self.tell_weights(other, REPLY, self.round)

    def close(self, peer: Peer) -> None:
        self.sockets = [other for other in self.sockets if other is not peer]
        self.greeted = [other for other in self.greeted if other is not peer]
        if len(self.greeted) < self.least and not self.waits:
            self.waits = True
            for other in self.greeted:
                self.tell(other, WAIT)

    def sent(self) -> list[Json]:
        return [message for message in self.heard if "payload" in message]


def frame(data: bytes, first_byte: int = 0x82) -> bytes:
    if len(data) < 126:
        return bytes([first_byte, len(data)]) + data
    if len(data) < 1 << 16:
        return struct.pack(">BBH", first_byte, 126, len(data)) + data
    return struct.pack(">BBQ", first_byte, 127, len(data)) + data


class Handler(BaseHTTPRequestHandler):
    """For a WebSocket it is also the federation's peer."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "Mock"

    def log_message(self, *arguments: Any) -> None:
        pass

    def do_GET(self) -> None:
        self.server.requests.append((self.path, sorted(self.headers)))
        self.close_connection = True
        with contextlib.suppress(OSError):
            if self.path == f"/federated/{self.server.tasks[0]['id']}":
                return self.serve_socket()
            status, body = self.server.page(self.path)
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(body)

    def __call__(self, message: Json) -> None:
        self.write(self.server.framed(pack(message)))

    def write(self, data: bytes) -> None:
        with contextlib.suppress(OSError):
            self.wfile.write(data)

    def drop(self) -> None:
        self.connection.shutdown(socket.SHUT_RDWR)

    def read_frame(self) -> tuple[int, bytes]:
        """The end of the stream reads as a close frame."""
        head = self.rfile.read(2)
        if len(head) < 2:
            return 8, b""
        size = head[1] & 127
        if size > 125:
            size = int.from_bytes(self.rfile.read(2 if size == 126 else 8), "big")
        mask, data = self.rfile.read(4), self.rfile.read(size)
        if len(mask) < 4 or len(data) < size:
            return 8, b""
        key = int.from_bytes((mask * (size // 4 + 1))[:size], "big")
        return head[0] & 15, (int.from_bytes(data, "big") ^ key).to_bytes(size, "big")

    def serve_socket(self) -> None:
        key = self.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        proof = base64.b64encode(hashlib.sha1(key.encode()).digest()).decode()
        self.send_response(101)
        self.send_header("Sec-WebSocket-Accept", proof)
        self.end_headers()
        mock, federation = self.server, self.server.federation
        with mock.changed:
            federation.open(self)
        try:
            while (received := self.read_frame())[0] != 8:
                with mock.changed:
                    if received[0] == 2:
                        federation.hear(self, unpack(received[1]))
                    else:
                        mock.pongs.append(received[1])
                    mock.changed.notify_all()
        finally:
            with mock.changed:
                federation.close(self)
                mock.changed.notify_all()


class Mock(ThreadingHTTPServer):
    """Serves the first of its tasks, until it is stopped."""

    request_queue_size = 64

    def __init__(
        self, tasks: list[Json], model: bytes, federation: Federation, keys: Path | None = None
    ) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.tasks, self.model, self.federation = tasks, model, federation
        self.changed = threading.Condition()
        self.requests: list[tuple[str, list[str]]] = []
        self.pongs: list[bytes] = []
        self.failures: list[int] = []  # the statuses of the next answers
        self.framed: Callable[[bytes], bytes] = frame
        self.url = f"http{'s' * bool(keys)}://127.0.0.1:{self.server_port}"
        if keys:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(keys)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def page(self, path: str) -> tuple[int, bytes]:
        if self.failures:
            return self.failures.pop(0), b""
        if path == "/tasks":
            return 200, json.dumps(self.tasks).encode()
        is_model = path == f"/tasks/{self.tasks[0]['id']}/model.json"
        return (200, self.model) if is_model else (404, b"")

    def wait_for(self, condition: Callable[[], object]) -> None:
        with self.changed:
            if not self.changed.wait_for(condition, 120):
                raise TimeoutError("the clients did not get that far")

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Clients are killed, and refuse certificates."""

    def stop(self) -> None:
        self.shutdown()
        self.server_close()
