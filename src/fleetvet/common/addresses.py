"""Comparing hosts and URLs, however they are spelt."""

import functools
import ipaddress
import posixpath
import re
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

DEFAULT_PORTS = {"http": 80, "https": 443}


def canonical(host: str) -> str:
    """One spelling for each host. `localhost`, 127.0.0.1 and ::1 are one host; 127.0.0.2 is another."""
    host = host.lower().rstrip(".").strip("[]")
    try:
        ip = ipaddress.ip_address(host)
    except ValueError:
        return host
    host = str(getattr(ip, "ipv4_mapped", None) or ip)
    return "localhost" if host in ("127.0.0.1", "::1") else host


def is_loopback(host: str) -> bool:
    host = canonical(host)
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def is_wildcard(host: str) -> bool:
    return canonical(host) in ("0.0.0.0", "::", "0", "*")


def netloc(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def is_under(base: str, path: str) -> bool:
    """Whether `path` stays under the path `base`, however a gateway decodes it and resolves its `..`."""
    if not f"{path}/".startswith(f"{base}/"):
        return False
    rest = re.sub(r";[^/]*", "", unquote(path.removeprefix(base)).replace("\\", "/"))
    return not base or posixpath.normpath(f"./{rest}").partition("/")[0] != ".."


class Place(NamedTuple):
    """Where a URL leads."""

    scheme: str
    host: str
    port: int
    path: str

    @classmethod
    @functools.lru_cache(4096)
    def of(cls, url: str) -> "Place":
        """Raises ValueError unless `url` is an absolute http(s) URL."""
        parts = urlsplit(url)
        if parts.scheme not in DEFAULT_PORTS or not parts.hostname:
            raise ValueError("not an absolute http or https URL")
        port = DEFAULT_PORTS[parts.scheme] if parts.port is None else parts.port
        return cls(parts.scheme, canonical(parts.hostname), port, parts.path.rstrip("/"))

    def contains(self, other: "Place") -> bool:
        return self[1:3] == other[1:3] and is_under(self.path, other.path)
