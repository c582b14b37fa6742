"""Real mail and HTTP servers on loopback, for notifications to be sent to."""

import asyncio
import json
import socket
import threading
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.smtp import SMTP, AuthResult
from standardwebhooks import Webhook

from demur.notifications.destinations import add_destination
from demur.notifications.requests import DestinationSpec
from demur_workers.worker import drain

PASSWORD = "hunter2-mail"
TOKEN = "tok3n0fthehook"
SECRET = "whsec_" + b64encode(b"what signs the tests' webhooks!!").decode()


def add(admin, address, secret=None, name="Operations", **more):
    return add_destination(
        admin, DestinationSpec(name=name, address=address, secret=secret, **more)
    )


def deliver(db):
    """Let a worker in this process make every attempt that is due."""
    with ThreadPoolExecutor() as pool:  # Playwright may have this thread's event loop.
        pool.submit(drain, db, ["notify"]).result()


class MailServer:
    """`messages` are the mails that it took, as `EmailMessage`s. It asks for `password`."""

    def __init__(self, port):
        self.address = (
            f"mailto://demur:{PASSWORD}@127.0.0.1:{port}?from=demur@example.org&to=ops@example.org"
        )
        self.password = PASSWORD
        self.reply = "250 OK"
        self.messages = []
        self.recipients = []

    def authenticate(self, server, session, envelope, mechanism, given):
        return AuthResult(success=given.password.decode() == self.password, handled=False)

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        if self.reply.startswith("250"):
            self.recipients += envelope.rcpt_tos
            self.messages.append(message_from_bytes(envelope.content, policy=policy.default))
        return self.reply


@contextmanager
def mail_server():
    listening, loop = socket.create_server(("127.0.0.1", 0)), asyncio.new_event_loop()
    mail = MailServer(listening.getsockname()[1])
    options = {"hostname": "localhost", "auth_require_tls": False, "loop": loop}
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    serving = loop.create_server(
        lambda: SMTP(mail, authenticator=mail.authenticate, **options), sock=listening
    )
    server = asyncio.run_coroutine_threadsafe(serving, loop).result()
    try:
        yield mail
    finally:
        loop.call_soon_threadsafe(server.close)
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


@dataclass(frozen=True)
class Request:
    path: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    def verified(self):
        return Webhook(SECRET).verify(self.body, self.headers)


class HttpServer(ThreadingHTTPServer):
    """A webhook at `address`, with `secret`, and a Mattermost at `chat_address`.

    `requests` are all that came, and `messages` the JSON of those that it took. `status` gives the
    answer to a request. While `answering` is cleared, an answer trickles and never ends.
    """

    request_queue_size = 32

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler, bind_and_activate=False)
        self.server_bind()
        self.address = f"http://127.0.0.1:{self.server_port}/{TOKEN}"
        self.chat_address = f"mmost://127.0.0.1:{self.server_port}/{TOKEN}"
        self.secret = SECRET
        self.status = lambda request: 200
        self.answering = threading.Event()
        self.answering.set()
        self.requests = []
        self.messages = []
        self.started = False

    def start(self):
        self.server_activate()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        self.started = True


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.path, {k.lower(): v for k, v in self.headers.items()}, body)
        self.server.requests.append(request)
        status = self.server.status(request)
        with suppress(ConnectionError):
            self.wfile.write(f"HTTP/1.0 {status} {TOKEN}\r\nLocation: /moved\r\nWait: ".encode())
            while not self.server.answering.wait(0.1):
                self.wfile.write(b".")
            if status < 300:
                self.server.messages.append(request.json)
            self.wfile.write(f"\r\n\r\nYou called {self.path}".encode())

    def do_GET(self):
        self.do_POST()


@contextmanager
def http_server(down=False):
    """One that is `down` holds its port, and refuses connections until its `start` is called."""
    with HttpServer() as server:
        if not down:
            server.start()
        try:
            yield server
        finally:
            server.answering.set()
            if server.started:
                server.shutdown()
