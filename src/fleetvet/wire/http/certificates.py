"""The certificates by which a target is trusted."""

import asyncio
import ssl
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import httpx

from fleetvet.common.errors import NotObserved, causes
from fleetvet.common.text import span

_HAS_EXPIRED = 10  # OpenSSL's X509_V_ERR_CERT_HAS_EXPIRED


@dataclass(frozen=True)
class Certificate:
    subject: str
    begins: datetime
    ends: datetime


class Expired(NotObserved):
    """The handshake failed, since a certificate of the chain has ended."""


async def chain(transport: httpx.AsyncBaseTransport, url: str, limit: float) -> list[Certificate]:
    """From the server's own to the trusted authority's. It costs one HEAD request, without credentials."""
    try:
        async with transport, asyncio.timeout(limit):
            response = await transport.handle_async_request(httpx.Request("HEAD", url))
            try:
                stream = response.extensions.get("network_stream")
                if not (connection := stream and stream.get_extra_info("ssl_object")):
                    raise NotObserved("the connection does not show its certificates")
                return list(map(_read, _verified(connection)))
            finally:
                await response.aclose()
    except TimeoutError:
        raise NotObserved(f"no TLS connection within {span(limit)}") from None
    except (httpx.TransportError, ssl.SSLError) as error:
        if any(getattr(cause, "verify_code", 0) == _HAS_EXPIRED for cause in causes(error)):
            raise Expired("a certificate of its chain has expired") from None
        raise NotObserved(f"no TLS connection: {error or type(error).__name__}") from None


def _verified(connection: Any) -> list[bytes]:
    if hasattr(ssl.SSLObject, "get_verified_chain") or not hasattr(connection, "_sslobj"):
        return list(connection.get_verified_chain())
    # Before Python 3.13, the method is not public.
    chain = connection._sslobj.get_verified_chain()
    return [ssl.PEM_cert_to_DER_cert(certificate.public_bytes()) for certificate in chain]


def _read(encoded: bytes) -> Certificate:
    from cryptography import x509  # slow to import, and most runs do not need it

    parsed = x509.load_der_x509_certificate(encoded)
    subject = parsed.subject.rfc4514_string() or "the server"
    return Certificate(subject, parsed.not_valid_before_utc, parsed.not_valid_after_utc)
