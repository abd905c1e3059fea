"""TLS contexts, shared because loading a trust store blocks the event loop for tens of milliseconds."""

import functools
import ssl


@functools.cache
def context(ca_file: str | None, client_cert: str | None, client_key: str | None) -> ssl.SSLContext:
    """Trusts `ca_file` alone if it is given, and the system's authorities otherwise."""
    made = ssl.create_default_context(cafile=ca_file)
    if client_cert:
        made.load_cert_chain(client_cert, client_key, password="")  # an encrypted key must not prompt
    return made


@functools.cache
def unused() -> ssl.SSLContext:
    """For plain HTTP, where httpx would otherwise load a trust store. It trusts nobody."""
    return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
