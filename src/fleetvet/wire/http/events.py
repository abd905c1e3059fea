"""Server-sent events, from chunks that may end anywhere."""

import codecs
import re
from collections.abc import Iterator

_LINE_END = re.compile(r"\r\n|\r|\n")


class EventStream:
    def __init__(self) -> None:
        self._decode = codecs.getincrementaldecoder("utf-8-sig")("replace").decode
        self._partial: list[str] = []
        self._data: list[str] = []
        self._ended_in_cr = False
        self._id = ""  # of the event that is being read
        self.last_id = ""  # of the last whole event that had one
        self.retry: float | None = None  # seconds that the server asks a client to wait before it reconnects

    @classmethod
    def of(cls, text: str) -> "EventStream":
        """The state after a whole stream."""
        stream = cls()
        list(stream.feed(text.encode()))
        return stream

    def feed(self, chunk: bytes) -> Iterator[str]:
        """The data of each event that this chunk completes."""
        if not (text := self._decode(chunk)):
            return
        *lines, rest = _LINE_END.split(text.removeprefix("\n") if self._ended_in_cr else text)
        self._ended_in_cr = text.endswith("\r")
        for end in lines:
            line, self._partial = "".join(self._partial) + end, []
            if line.startswith("data:"):
                self._data.append(line[5:])
            elif line.startswith("id:"):
                self._id = line[3:].strip()
            elif retry := re.fullmatch(r"retry: ?([0-9]{1,9})", line):
                self.retry = int(retry[1]) / 1000
            elif not line:
                self.last_id = self._id
                data, self._data = "\n".join(self._data), []
                if data.strip():
                    yield data
        self._partial.append(rest)
