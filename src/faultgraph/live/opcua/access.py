"""Connecting to a server: who it must prove to be, and who we say we are."""

import asyncio
import datetime as dt
import re
import socket
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self
from urllib.parse import unquote, urlsplit

from asyncua import Client, ua
from asyncua.crypto import cert_gen, security_policies, uacrypto
from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization

from faultgraph.errors import InputError
from faultgraph.io import replacing

_PEM = b"-----BEGIN"
_FINGERPRINT = re.compile(r"(?i)[0-9a-f]{64}")
# The best first. The older ones rest on SHA-1.
_POLICIES = (
    security_policies.SecurityPolicyAes256Sha256RsaPss,
    security_policies.SecurityPolicyAes128Sha256RsaOaep,
    security_policies.SecurityPolicyBasic256Sha256,
)
_MODES = ua.MessageSecurityMode.SignAndEncrypt, ua.MessageSecurityMode.Sign
_PATIENCE_S, _PARTING_S = 30, 2  # for an answer
_SESSION_MS = 60_000  # a controller has few sessions, and one that we lost must not block the next
_LASTS_DAYS = 20 * 365  # of our own certificate


class Identity(NamedTuple):
    """The certificate that the service shows, with its key."""

    certificate: x509.Certificate
    key: Any

    @classmethod
    def read(cls, cert: Path, key: Path | None = None) -> Self:
        certificate, content = _certificates(cert, "--opcua-cert")[0], (key or cert).read_bytes()
        load = serialization.load_pem_private_key if _PEM in content else serialization.load_der_private_key
        try:
            identity = cls(certificate, load(content, password=None))
        except (ValueError, TypeError):
            raise InputError(
                f"{key or cert} holds no private key without a password. Give one by --opcua-key."
            ) from None
        if not _names(certificate, x509.UniformResourceIdentifier):
            raise InputError(
                f"{cert} names no application URI, which OPC UA needs among its alternative names."
            )
        return identity

    @classmethod
    def kept_in(cls, folder: Path | None) -> Self:
        """Made at the first start. Without a folder it lasts for this one."""
        if folder and (folder / "opcua-client.der").exists():
            return cls.read(folder / "opcua-client.der", folder / "opcua-client.key")
        key, host = cert_gen.generate_private_key(), socket.gethostname()
        names = [x509.UniformResourceIdentifier(f"urn:{host}:faultgraph"), x509.DNSName(host)]
        uses = [x509.ExtendedKeyUsageOID.CLIENT_AUTH, x509.ExtendedKeyUsageOID.SERVER_AUTH]
        certificate = cert_gen.generate_self_signed_app_certificate(
            key, "faultgraph", {}, names, uses, _LASTS_DAYS
        )
        if folder:
            (folder / "opcua-client.key").touch(0o600)
            (folder / "opcua-client.key").write_bytes(cert_gen.dump_private_key_as_pem(key))
            with replacing(folder / "opcua-client.der") as draft:
                draft.write_bytes(uacrypto.der_from_x509(certificate))
        return cls(certificate, key)


@dataclass(frozen=True)
class Server:
    url: str  # without its user and password
    user: str | None = field(repr=False)
    password: str = field(repr=False)
    trusted: Sequence[x509.Certificate | str]  # its own, its authority's, or a fingerprint
    insecure: bool

    @classmethod
    def at(cls, url: str, trust: Sequence[str] = (), insecure: bool = False) -> Self:
        """`url` is opc.tcp://[USER:PASSWORD@]HOST[:PORT][/PATH]."""
        scheme, _, rest = url.partition("://")
        login, _, place = rest.rpartition("@")  # a password may hold any sign as it is typed
        try:
            parts = urlsplit(f"{scheme}://{place}")
            if scheme != "opc.tcp" or not parts.hostname:
                raise ValueError(scheme)
            port = "" if parts.port else ":4840"
        except ValueError:
            raise InputError(
                "Write the OPC UA server as opc.tcp://HOST, or opc.tcp://USER:PASSWORD@HOST:PORT."
            ) from None
        if trust and insecure:
            raise InputError("--opcua-insecure would pass over --opcua-trust. Give one of them.")
        trusted: list[x509.Certificate | str] = []
        for given in trust:
            digits = given.replace(":", "").lower()
            trusted += (
                [digits] if _FINGERPRINT.fullmatch(digits) else _certificates(Path(given), "--opcua-trust")
            )
        user, _, password = map(unquote, login.partition(":"))
        return cls(f"{scheme}://{parts.netloc}{port}{parts.path}", user or None, password, trusted, insecure)

    @asynccontextmanager
    async def connected(self, identity: Identity) -> AsyncIterator[Client]:
        await (client := await self._client(identity)).connect()
        try:
            yield client
        finally:
            with suppress(TimeoutError):  # a server that hangs must not hold up the next try, or the end
                await asyncio.wait_for(client.disconnect(), _PARTING_S)
            client.disconnect_socket()

    async def _client(self, identity: Identity) -> Client:
        """Neither a password nor a session goes to a server that is not trusted."""
        client = Client(self.url, _PATIENCE_S, watchdog_intervall=_PATIENCE_S)
        client.name = client.description = "faultgraph"
        client.application_uri = _names(identity.certificate, x509.UniformResourceIdentifier)[0]
        client.product_uri, client.session_timeout = "urn:faultgraph", _SESSION_MS
        if self.user:
            client.set_user(self.user)
            client.set_password(self.password)
        endpoints = await client.connect_and_get_server_endpoints()
        offered = {(endpoint.SecurityMode, endpoint.SecurityPolicyUri): endpoint for endpoint in endpoints}
        if self.insecure and any(mode == ua.MessageSecurityMode.None_ for mode, _ in offered):
            return client
        choices = [(mode, policy) for mode in _MODES for policy in _POLICIES if (mode, policy.URI) in offered]
        if not choices:
            raise InputError(
                "cannot prove who it is: it offers no security policy from Basic256Sha256 on. "
                "Turn one on there, or give --opcua-insecure"
            )
        mode, policy = choices[0]
        endpoint = offered[mode, policy.URI]
        shown = uacrypto.x509_from_der(endpoint.ServerCertificate)
        if not self.insecure and not any(self._vouches(trusted, shown) for trusted in self.trusted):
            raise InputError(
                f"is not trusted. If it is the one with the certificate {shown.subject.rfc4514_string()!r}, "
                f"give --opcua-trust {fingerprint(shown)}"
            )
        # The channel opens only if the server holds that certificate's key.
        key = uacrypto.CertProperties(cert_gen.dump_private_key_as_pem(identity.key), "pem")
        ours, theirs = uacrypto.der_from_x509(identity.certificate), uacrypto.der_from_x509(shown)
        await client.set_security(policy, ours, key, server_certificate=theirs, mode=mode)
        logins = {token.TokenType for token in endpoint.UserIdentityTokens}
        if (
            not self.user
            and ua.UserTokenType.Anonymous not in logins
            and ua.UserTokenType.Certificate in logins
        ):
            client.user_certificate, client.user_private_key = identity
        return client

    def _vouches(self, trusted: x509.Certificate | str, shown: x509.Certificate) -> bool:
        """An authority signs for many devices, so what it signed must also be in date and name this host."""
        if isinstance(trusted, str):
            return trusted == fingerprint(shown)
        if trusted == shown:
            return True
        try:
            shown.verify_directly_issued_by(trusted)
        except (ValueError, TypeError, InvalidSignature):
            return False
        hosts = [str(name).lower() for kind in (x509.DNSName, x509.IPAddress) for name in _names(shown, kind)]
        in_date = shown.not_valid_before_utc <= dt.datetime.now(dt.UTC) <= shown.not_valid_after_utc
        return in_date and urlsplit(self.url).hostname in hosts


def fingerprint(certificate: x509.Certificate) -> str:
    return certificate.fingerprint(hashes.SHA256()).hex()


def _certificates(path: Path, option: str) -> list[x509.Certificate]:
    try:
        content = path.read_bytes()
        return (
            x509.load_pem_x509_certificates(content)
            if _PEM in content
            else [x509.load_der_x509_certificate(content)]
        )
    except OSError as error:
        raise InputError(f"{option} {path} cannot be read: {error.strerror}.") from None
    except ValueError:
        raise InputError(f"{option} {path} holds no certificate. Give a DER or PEM file.") from None


def _names(certificate: x509.Certificate, kind: Any) -> list[Any]:
    try:
        names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName)
    except x509.ExtensionNotFound:
        return []
    return names.value.get_values_for_type(kind)
