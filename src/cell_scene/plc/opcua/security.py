"""Certificates and passwords. They come from the environment, never from the cell file."""

import os
from collections.abc import Callable
from pathlib import Path

from asyncua.client.client import Client
from asyncua.crypto import security_policies
from asyncua.crypto.uacrypto import CertProperties
from cryptography import x509
from cryptography.hazmat.primitives import serialization

from cell_scene.errors import CellSceneError
from cell_scene.model.plc import OpcUaServer

_PEM_SUFFIX = ".pem"


class Credentials:
    """Everything is read and checked at once, so that a wrong file stops the start and is not retried for ever."""

    def __init__(self, server: OpcUaServer) -> None:
        self._url = server.url
        self._prefix = f"CELL_SCENE_OPCUA_{server.credentials}_"
        self._policy = server.security
        self._user: tuple[str, str] | None = None
        if server.credentials and (self._policy == "none" or self._optional("USERNAME") or self._optional("PASSWORD")):
            self._user = self._required("USERNAME"), self._required("PASSWORD")
        if self._policy != "none":
            self._certificate = self._load("CERTIFICATE", _certificate)
            self._server_certificate = self._load("SERVER_CERTIFICATE", _certificate)
            self._key = self._load("PRIVATE_KEY", self._private_key)

    async def apply(self, client: Client) -> None:
        if self._user is not None:
            client.set_user(self._user[0])
            client.set_password(self._user[1])
        if self._policy != "none":
            # Servers insist that a client calls itself what its certificate calls it.
            client.application_uri = next(iter(_uris_of(self._certificate)), client.application_uri)
            await client.set_security(
                getattr(security_policies, f"SecurityPolicy{self._policy}"),
                CertProperties(self._certificate.public_bytes(serialization.Encoding.DER), "der"),
                CertProperties(self._key, "der"),
                server_certificate=CertProperties(
                    self._server_certificate.public_bytes(serialization.Encoding.DER), "der"
                ),
            )

    def _optional(self, name: str) -> str:
        return os.environ.get(self._prefix + name, "")

    def _required(self, name: str) -> str:
        if not (value := self._optional(name)):
            plain = "" if name in ("USERNAME", "PASSWORD") else " To log in without encryption, say `security: none`."
            raise CellSceneError(f"{self._url} needs the environment variable {self._prefix}{name}. Set it.{plain}")
        return value

    def _load[T](self, name: str, parse: Callable[[Path], T]) -> T:
        try:
            return parse(Path(self._required(name)))
        except (OSError, ValueError, TypeError) as error:
            # The value is not repeated: it may be the key itself, given in place of its path.
            cause = error.strerror if isinstance(error, OSError) else str(error).partition(". ")[0]
            remedy = (
                "It must be the path of a .pem file, or of a DER file; a locked key needs its PRIVATE_KEY_PASSWORD."
            )
            raise CellSceneError(f"The file in {self._prefix}{name} cannot be used: {cause}. {remedy}") from None

    def _private_key(self, path: Path) -> bytes:
        load = serialization.load_pem_private_key if path.suffix == _PEM_SUFFIX else serialization.load_der_private_key
        key = load(path.read_bytes(), self._optional("PRIVATE_KEY_PASSWORD").encode() or None)
        if key.public_key() != self._certificate.public_key():
            raise ValueError("it is not the key of the client's certificate")
        return key.private_bytes(
            serialization.Encoding.DER, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )


def _certificate(path: Path) -> x509.Certificate:
    load = x509.load_pem_x509_certificate if path.suffix == _PEM_SUFFIX else x509.load_der_x509_certificate
    return load(path.read_bytes())


def _uris_of(certificate: x509.Certificate) -> list[str]:
    names = (each.value for each in certificate.extensions if isinstance(each.value, x509.SubjectAlternativeName))
    return [uri for each in names for uri in each.get_values_for_type(x509.UniformResourceIdentifier)]
