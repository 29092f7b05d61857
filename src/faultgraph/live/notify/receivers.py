"""Those whom `--notify` names, reached through Apprise. Any part of their URLs may be a secret."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from faultgraph.errors import FaultgraphError, InputError
from faultgraph.extras import require
from faultgraph.report.message import Message

# Apprise's log may quote a URL. So it is only searched for these causes, and never shown.
_CAUSES = {
    r"CERTIFICATE_VERIFY_FAILED": "its certificate is not trusted",
    r"\[SSL|STARTTLS": "TLS fails. Check the port",
    r"\(53[045], b|Authentication|error=40[13]\b": "it refuses the user name, password or token",
    r"error=(\d{3})\b|\(([45]\d\d), b": "it answers with the status {}",
    r"gaierror|Failed to resolve|Errno -\d|getaddrinfo": "its host is not known",
    r"(?i)connection refused|actively refused": "it refuses the connection",
    r"(?i)timed out": "it does not answer",
    r"Connection (unexpectedly closed|aborted|reset)": "it hangs up",
}


class Undelivered(FaultgraphError):
    """A receiver did not take a message."""


@dataclass(frozen=True)
class Receiver:
    name: str  # such as "E-Mail 2": it lasts when a password or a mistyped host is changed
    _apprise: Any = field(repr=False)

    def send(self, message: Message) -> None:
        result = self._apprise.notify(
            message.body, message.title, message.kind, body_format="text", log_level=logging.DEBUG
        )
        if not result:
            log = [entry.message for entry in result.logs() if "Payload" not in entry.message]
            raise Undelivered(f"The message to {self.name} was not delivered: {_cause(log)}.")


def receivers_at(urls: Sequence[str]) -> list[Receiver]:
    require("notify", "apprise")
    from apprise import Apprise, AppriseAsset

    log = logging.getLogger("apprise")
    log.propagate = False
    log.setLevel(logging.DEBUG)  # only there does it say why a connection failed
    # Without pictures, which a receiver would load from Apprise's site.
    sender = AppriseAsset(
        app_id="faultgraph", app_desc="faultgraph", app_url="", image_url_mask="", image_url_logo=""
    )
    receivers, kinds = [], Counter[str]()
    for number, url in enumerate(urls, 1):
        service = Apprise.instantiate(url, sender)
        if service is None:
            raise InputError(
                f"URL {number} of --notify is not one of Apprise's, or lacks a part. Write it like "
                "mailtos://USER:PASSWORD@HOST?from=ADDRESS&to=ADDRESS or jsons://HOST/PATH."
            )
        kinds[kind := str(service.service_name)] += 1
        receivers.append(Receiver(f"{kind} {kinds[kind]}", Apprise(service, sender)))
    return receivers


def _cause(log: list[str]) -> str:
    for pattern, cause in _CAUSES.items():
        if found := re.search(pattern, "\n".join(log)):
            return cause.format(found[found.lastindex or 0])
    return "`apprise -vv --body test URL` shows why"
