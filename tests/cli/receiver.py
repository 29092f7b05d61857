"""An SMTP or HTTP server on loopback that writes down what it is sent: `receiver.py KIND PORT FOLDER`.

While the folder has a file `crash`, it dies when it has read a message and not yet answered.
"""

import email
import email.policy
import json
import os
import signal
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

kind, port, folder = sys.argv[1], int(sys.argv[2]), Path(sys.argv[3])
SECRET = "s3cr3t-Tok3n"


def take(title, body):
    if (folder / "crash").exists():
        os.kill(os.getpid(), signal.SIGKILL)
    with (folder / "inbox").open("a") as inbox:
        inbox.write(json.dumps({"title": title, "body": body}) + "\n")


class Mail:
    async def handle_DATA(self, server, session, envelope):
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        take(str(message["subject"]), message.get_body(["plain"]).get_content().replace("\r\n", "\n"))
        return "250 OK"


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if known := self.path == f"/hooks/{SECRET}":
            take(message["title"], message["message"])
        self.send_response(200 if known else 403)
        self.end_headers()


def log_in(server, session, envelope, mechanism, given):
    return AuthResult(success=given.password == SECRET.encode(), handled=False)


if kind == "smtp":
    Controller(Mail(), "127.0.0.1", port, authenticator=log_in, auth_require_tls=False).start()
    os.write(1, b"ready\n")
    signal.pause()
else:
    server = HTTPServer(("127.0.0.1", port), Hook)
    os.write(1, b"ready\n")
    server.serve_forever()
