"""The registry's scalar types. Each `parse` raises ValueError with a message for the operator."""

import re
from typing import Any, ClassVar, Self
from urllib.parse import quote, urlsplit

import httpx

from fleetvet.common.addresses import Place

ON_PORT = " on port "  # joins a pattern of unit names to the port that picks one of them
CONTAINER = "container "  # once a registry is loaded, this starts the name of a container
WORKLOAD = "workload "  # and this that of a Kubernetes workload


class Scalar:
    """A value that is written as one piece of text."""

    pattern: ClassVar[str]
    example: ClassVar[str]

    @classmethod
    def parse(cls, text: str) -> Self:
        raise NotImplementedError

    @classmethod
    def match(cls, text: str) -> re.Match[str]:
        if found := re.fullmatch(cls.pattern, text.strip(), re.ASCII):
            return found
        raise ValueError(f"expected {cls.example}")


class Text(Scalar, str):
    @classmethod
    def parse(cls, text: str) -> Self:
        return cls(cls.match(text)[0])


class Phrase(Text):
    """Text to look for. The spaces around it are part of it."""

    pattern = r"[\s\S]+"
    example = "a text that is not empty"

    @classmethod
    def parse(cls, text: str) -> Self:
        cls.match(text)
        return cls(text.rstrip("\n"))


class RequestPath(Text):
    pattern = r"/[^\s#]*"
    example = "a path that starts with `/`, with no scheme, host, space or `#`"


class Id(Text):
    pattern = r"[A-Za-z0-9._-]{1,100}"
    example = "up to 100 letters, digits, `.`, `_` or `-`"


class Address(Text):
    pattern = r"\w[\w.-]*|\[?[0-9A-Fa-f]*:[0-9A-Fa-f]*:[0-9A-Fa-f:.]*\]?"
    example = "a host name or IP address, with no scheme or port"

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls(cls.match(text)[0].strip("[]"))


class Destination(Text):
    pattern = r"\w[\w.@:/\[\]%-]*"
    example = "an ssh destination, such as `user@host`, `ssh://user@host:2222` or an alias"


class Url(Text):
    pattern = r"[Hh][Tt][Tt][Pp][Ss]?://[^\s?#@]+"
    example = "an http or https URL with no query and no password (credentials go in `headers`)"

    @classmethod
    def parse(cls, text: str) -> Self:
        url = cls.match(text)[0]
        try:
            httpx.URL(url)
            if Place.of(url).port:
                return cls(urlsplit(url).geturl().rstrip("/"))
        except (ValueError, httpx.InvalidURL):
            pass
        raise ValueError("the URL's host or port is not valid")


class ExactUrl(Url):
    """A query, and a slash at the end of its path, are kept."""

    pattern = r"([Hh][Tt][Tt][Pp][Ss]?://[^\s?#@]+)(\?[^\s#]*)?"
    example = "an http or https URL with no password and no `#`"

    @classmethod
    def parse(cls, text: str) -> Self:
        address, query = cls.match(text).groups("")
        return cls(Url.parse(address) + ("/" if address.endswith("/") else "") + query)


class ProxyUrl(Url):
    pattern = r"([Hh][Tt][Tt][Pp][Ss]?://)(.*@)?([^\s?#@]+)"
    example = "the http or https URL of a proxy"

    @classmethod
    def parse(cls, text: str) -> Self:
        """A password may be typed as it is, or percent-encoded."""
        scheme, credentials, address = cls.match(text).groups("")
        return super().parse(scheme + (credentials and quote(credentials[:-1], safe=":%") + "@") + address)


class CardPath(Text):
    pattern = r"(?!//)[^\s:#]+"
    example = "a path, such as `/card.json`, and no URL: the scheme, host and port go in `url`"


class GrpcAddress(Text):
    pattern = r"(?:https?://)?(?:\w[\w.-]*|\[[0-9A-Fa-f:.]+\]):[1-9]\d{0,4}"
    example = (
        "`host:port`, with `https://` or `http://` before it if it differs from the agent's `url` in TLS"
    )

    @classmethod
    def parse(cls, text: str) -> Self:
        if int((address := super().parse(text)).rpartition(":")[2]) > 65535:
            raise ValueError("ports run from 1 to 65535")
        return address


class UnitName(Text):
    """`name` is a user unit and `system/name` a system unit."""

    pattern = r"(system/)?(?!--)[\w:\\-][\w:.\\-]*(@(?!\.(?:service|timer)$)[\w:.@\\-]+)?"
    example = "a systemd unit, such as `my-agent`, `agent@one.service` or `system/nginx`"
    suffix: ClassVar[str] = ".service"

    @classmethod
    def parse(cls, text: str) -> Self:
        name = cls.match(text)[0]
        return cls(name if name.endswith(cls.suffix) else name + cls.suffix)


class TimerName(UnitName):
    suffix = ".timer"


class UnitPattern(UnitName):
    pattern = r"(system/)?(?!--)[\w:*\\-][\w:.*\\-]*(@(?!\.service$)[\w:.*@\\-]+)?"
    example = "a systemd unit or a pattern of them, such as `my-agent`, `agent-*` or `system/nginx`"


class ContainerName(Text):
    pattern = r"(?:[A-Za-z0-9][\w.-]*/)?\w[\w.-]*"
    example = "PROJECT/SERVICE of Compose, or the name of a container"


class WorkloadName(Text):
    pattern = r"([A-Za-z.]+)/([A-Za-z0-9][A-Za-z0-9.-]*)"
    example = "`deployment/NAME`, `statefulset/NAME` or `pod/NAME`"
    kinds: ClassVar[dict[str, str]] = {"deploy": "deployment", "sts": "statefulset", "po": "pod"}

    @classmethod
    def parse(cls, text: str) -> Self:
        """With the kind spelt in any way that kubectl takes."""
        typed, name = cls.match(text.lower()).groups()
        kind = cls.kinds.get(typed := typed.removesuffix(".apps"), typed.removesuffix("s"))
        if kind not in cls.kinds.values():
            raise ValueError(f"expected {cls.example}")
        return cls(f"{kind}/{name}")


class ProgramName(UnitName):
    """What a claim is about: a unit, or else what a target of the registry runs as."""

    pattern = UnitName.pattern.replace("(system/)?", r"([\w.-]+/)?")
    example = f"{UnitName.example}, or a target's `container` or `workload`"

    @classmethod
    def parse(cls, text: str) -> Self:
        name = cls.match(text)[0]
        return cls(name) if "/" in name.removeprefix("system/") else super().parse(name)


class ProgramPattern(UnitPattern):
    pattern = UnitPattern.pattern.replace("(system/)?", r"([\w.*-]+/)?")
    example = "a pattern of names, such as `agent-*`, `system/agent-*`, `PROJECT/*` or `deployment/*`"


def is_unit(name: str) -> bool:
    """Whether a name or a pattern of a loaded registry is systemd's."""
    return not name.startswith((CONTAINER, WORKLOAD))


class HostPath(Text):
    pattern = r"[/~][^\x00\n]*"
    example = "a path on the host that starts with `/` or `~`"


class Module(Text):
    pattern = r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)*"
    example = "a dotted Python name"


class Number(Scalar, float):
    pattern = r"-?\d{1,99}(\.\d+)?"
    example = "a number, such as `3` or `0.5`"

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls(cls.match(text)[0])


class Percent(Scalar, float):
    """The sign is required, since `1` could mean all or one in a hundred."""

    pattern = r"(\d{1,3}(?:\.\d{1,6})?) ?%"
    example = "a percentage above zero, such as `90%`"

    @classmethod
    def parse(cls, text: str) -> Self:
        percent = float(cls.match(text)[1])
        if not 0 < percent <= 100:
            raise ValueError(f"expected {cls.example}, and at most 100%")
        return cls(percent)


class Duration(Scalar, float):
    """Seconds. The unit is required, since a limit of `300` read as seconds would pass anything."""

    pattern = r"(\d{1,9}(?:\.\d+)?) ?([A-Za-z]+)"
    example = "a duration with its unit, such as `250ms`, `30s`, `35m`, `2h` or `7d`"
    units: ClassVar[dict[str, float]] = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}

    @classmethod
    def parse(cls, text: str) -> Self:
        number, unit = cls.match(text).groups()
        seconds = float(number) * cls.units.get(unit.lower() or "s", 0)
        if seconds < 0.001:
            raise ValueError(f"expected {cls.example}, above zero")
        return cls(seconds)


class Timeout(Duration):
    """A duration in which a bare number means seconds."""

    pattern = r"(\d{1,9}(?:\.\d+)?) ?([A-Za-z]*)"


class Span(Scalar):
    """Whole numbers from `low` to `high`."""

    def __init__(self, low: int, high: int) -> None:
        self.low, self.high = low, high

    def __contains__(self, number: int) -> bool:
        return self.low <= number <= self.high

    def __eq__(self, other: Any) -> bool:
        return isinstance(other, Span) and (self.low, self.high) == (other.low, other.high)

    def __repr__(self) -> str:
        return str(self.low) if self.low == self.high else f"{self.low}-{self.high}"


class PortRange(Span):
    pattern = r"(\d{1,5})(?: ?- ?(\d{1,5}))?"
    example = "a port or a range of ports, such as `8000-8099`"

    @property
    def id(self) -> str:
        return str(self)

    @classmethod
    def parse(cls, text: str) -> Self:
        low, high = cls.match(text).groups()
        if not 1 <= int(low) <= int(high or low) <= 65535:
            raise ValueError("ports run from 1 to 65535, the lower one first")
        return cls(int(low), int(high or low))


class StatusRange(Span):
    pattern = r"[1-5](\d\d|[xX][xX])"
    example = "an HTTP status, such as `200` or `4xx`"

    @classmethod
    def parse(cls, text: str) -> Self:
        status = cls.match(text)[0].lower()
        return cls(int(status.replace("x", "0")), int(status.replace("x", "9")))
