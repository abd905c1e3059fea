"""The `docker`, `podman` or `kubectl` command, with the user's own context. All its calls share one deadline."""

from __future__ import annotations

import json
import re
import subprocess
import time
from collections.abc import Sequence
from typing import Any

from .. import commands
from ..facts import CannotRead

Json = dict[str, Any]


class Client:
    def __init__(self, program: str, deadline: float, options: Sequence[str] = ()) -> None:
        self.program, self._deadline, self._options = program, deadline, options

    def execute(self, *words: str, input: str = "") -> tuple[int, str, str]:
        seconds = max(0.05, self._deadline - time.monotonic())
        try:
            return commands.execute(self.program, *self._options, *words, input=input, seconds=seconds)
        except FileNotFoundError:
            raise CannotRead(f"`{self.program}` is not installed") from None
        except subprocess.TimeoutExpired:
            raise CannotRead(
                f"`{self.program} {words[0]}` gave no answer within the host's `timeout`"
            ) from None

    def run(self, *words: str) -> str:
        status, output, complaint = self.execute(*words)
        if status:
            raise self.failure(words[0], status, complaint)
        return output

    def json(self, *words: str) -> Any:
        try:
            return json.loads(self.run(*words, "--format", "{{json .}}"))
        except ValueError:
            raise CannotRead(f"`{self.program} {words[0]}` printed no JSON") from None

    def inspect(self, kind: str, ids: list[str]) -> list[Json]:
        """Those that still exist. If one has gone since it was listed, the command fails but describes the rest."""
        if not ids:
            return []
        status, output, complaint = self.execute(kind, "inspect", *ids)
        if status and not re.search("no such|not known|not found", complaint, re.I):
            raise self.failure("inspect", status, complaint)
        try:
            return list(json.loads(output))
        except ValueError:
            raise CannotRead(f"`{self.program} inspect` printed no JSON") from None

    def failure(self, command: str, status: int, complaint: str) -> CannotRead:
        return CannotRead(
            f"{self.program} {command}: {' '.join(complaint.split())[:400] or f'status {status}'}"
        )
