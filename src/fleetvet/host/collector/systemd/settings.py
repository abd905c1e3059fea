"""Which of a service's settings would refuse its next start.

A setting is evaluated here or by `systemd-analyze verify`, or is known to refuse no start. Any other, such as one that
a later systemd adds, is reported as not checked.
"""

from __future__ import annotations

import glob
import grp
import os
import pwd
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from .. import files as plain_files
from ..facts import CannotRead
from . import analyze
from .unit_files import UnitFiles

INTERPRETER = re.compile(r"(python|pypy|node|ruby|perl|php|bash|dash|zsh|sh)[\d.]*")
_OWN_ROOT = (
    "RootDirectory",
    "RootImage",
    "BindPaths",
    "BindReadOnlyPaths",
    "TemporaryFileSystem",
    "MountImages",
)
_MOUNTED = ("ReadWritePaths", "ReadOnlyPaths", "InaccessiblePaths", "ExecPaths", "NoExecPaths")
_STREAMS = ("StandardInput", "StandardOutput", "StandardError")
_REFUSES_NO_START = re.compile(
    r"""Description|Documentation|SourcePath|Wants|WantsMountsFor|Upholds|Before|After|PartOf|DefaultDependencies
    |On(Failure|Success)\w*|\w*Propagate\w+|StopWhenUnneeded|RefuseManual\w+|AllowIsolate|IgnoreOnIsolate|CollectMode
    |(Failure|Success)Action\w*|RebootArgument|StartLimit\w+|Restart\w*|Timeout(Stop|Abort|Clean)\w+|RuntimeMaxSec
    |Type|ExitType|RemainAfterExit|GuessMainPID|NotifyAccess|Watchdog\w+|OOMPolicy|SuccessExitStatus|NonBlocking
    |ExecReload|ExecStop|ExecStopPost|Kill\w+|SendSIG\w+|FinalKillSignal|IgnoreSIGPIPE|UMask|\w+Accounting|\w*Weight
    |Environment|PassEnvironment|UnsetEnvironment|Syslog\w+|Log(LevelMax|RateLimit\w+|ExtraFields)|\w+DirectoryMode
    |WantedBy|RequiredBy|UpheldBy|Alias|Also|DefaultInstance""",
    re.X,
)
_EVALUATED = {
    *("ExecStart", "Requires", "BindsTo", "EnvironmentFile", "WorkingDirectory"),
    *("User", "Group", "SupplementaryGroups", *_STREAMS),
}
# These ask about the process that evaluates them, or about a passing moment.
_NOT_FOR_AN_ONLOOKER = re.compile(
    r"\w+(Environment|Credential|Capability|FirstBoot|NeedsUpdate|Pressure|ACPower)="
)
_EMPTIED_AT_BOOT = re.compile(r"(^|=[|! ]*)/(run|var/run|tmp|dev/shm)(/|$)")


@dataclass
class Outlook:
    obstacles: list[str] = field(default_factory=list)  # each would refuse the start
    unsure: list[str] = field(default_factory=list)  # what decides anew at each start, and is not known here
    unevaluated: list[str] = field(
        default_factory=list
    )  # the names of other settings that can refuse a start

    @property
    def failures(self) -> list[str]:
        """The obstacles that fail a start. An unmet condition only skips it, as a job may be meant to be skipped."""
        return [each for each in self.obstacles if not each.startswith("its Condition")]

    @property
    def not_checked(self) -> list[str]:
        found = [f"whether {each}" for each in self.unsure]
        if self.unevaluated:
            found.append(f"whether these settings allow a start: {', '.join(self.unevaluated)}")
        return found


class Settings:
    """`at_boot` asks about the start after a reboot, and not about one now."""

    def __init__(self, files: UnitFiles, name: str, *, at_boot: bool) -> None:
        self._files, self._name, self._at_boot = files, name, at_boot
        self._outlook = Outlook()
        self.has_own_root = bool(files.values(name, *_OWN_ROOT))
        # Only then does what this user may do show what the unit may do.
        self._is_own_user = files.scope == "user"

    def outlook(self) -> Outlook:
        self._conditions()
        if self._name.endswith(".service"):
            self._accounts()
            self._paths()
            self._outlook.unevaluated += [
                f"{key}="
                for key, values in self._files.settings(self._name).items()
                if values
                and key not in _EVALUATED
                and not _REFUSES_NO_START.fullmatch(key)
                and not key.startswith(("Condition", "Assert", "ExecCondition"))
            ]
        return self._outlook

    def _values(self, *keys: str) -> list[str]:
        return self._files.values(self._name, *keys)

    def _conditions(self) -> None:
        if self._values("ExecCondition"):
            self._outlook.unsure.append("its ExecCondition= succeeds")
        for kind in ("Condition", "Assert"):
            keys = [key for key in self._files.settings(self._name) if key.startswith(kind)]
            lines = [f"{key}={value}" for key in keys for value in self._values(key)]
            unknown = [line for line in lines if not self._can_evaluate(line)]
            if any("=|" in line for line in unknown):  # one of these alternatives is enough
                unknown += [line for line in lines if "=|" in line and line not in unknown]
            try:
                unmet = analyze.unmet(self._files.scope, [line for line in lines if line not in unknown])
            except CannotRead:
                unmet, unknown = [], lines
            self._outlook.obstacles += [f"its {line} does not hold" for line in unmet]
            # The value of a variable may be a secret.
            self._outlook.unsure += [
                f"its {re.sub(r'(?<=Environment=).*', '', line)} holds" for line in unknown
            ]

    def _can_evaluate(self, line: str) -> bool:
        key, _, value = line.partition("=")
        if (
            "%" in value
            or _NOT_FOR_AN_ONLOOKER.match(line)
            or (self._at_boot and _EMPTIED_AT_BOOT.search(line))
        ):
            return False
        if self._is_own_user or os.getuid() == 0:
            return True
        is_about_path = (path := value.lstrip("|! ")).startswith("/")
        return not key.endswith(("User", "Group")) and not (is_about_path and _is_hidden(path))

    def _accounts(self) -> None:
        is_dynamic = self._files.last(self._name, "DynamicUser").lower() in ("1", "yes", "true", "on")
        for key in ("User", "Group", "SupplementaryGroups"):
            names = (
                self._values(key)[-1:]
                if key != "SupplementaryGroups"
                else " ".join(self._values(key)).split()
            )
            for name in names:
                number = _number(key, name)
                if is_dynamic or "%" in name:
                    self._outlook.unevaluated.append(f"{key}=")
                elif number is None:
                    self._outlook.obstacles.append(f"its {key}={name} does not exist")
                elif self._is_own_user and os.getuid() != 0:
                    if key != "SupplementaryGroups" and number != (
                        os.getuid() if key == "User" else os.getgid()
                    ):
                        self._outlook.obstacles.append(f"a user's manager may not change to its {key}={name}")
                    elif key != "Group":  # some versions set the user's groups even so, and are refused
                        self._outlook.unevaluated.append(f"{key}=")

    def _paths(self) -> None:
        """systemd looks at these only once it starts the unit."""
        files, name = self._files, self._name
        for path in self._values("EnvironmentFile"):
            for each in glob.glob(path) or [path]:
                self._look("its EnvironmentFile", each, self._unreadable)
        for key in _STREAMS:
            value = files.last(name, key)
            if found := re.fullmatch(r"(?:file|append|truncate):(.+)", value):
                if key == "StandardInput" or os.path.exists(found[1]):
                    problem = self._unreadable if key == "StandardInput" else self._unwritable
                    self._look(f"its {key}", found[1], problem)
                else:
                    self._look("the folder of its output", os.path.dirname(found[1]), self._closed_to_files)
            elif value.startswith(("tty", "socket", "fd")):
                self._outlook.unevaluated.append(f"{key}=")
        self._look("its RootDirectory", files.last(name, "RootDirectory"), self._closed)
        self._look("its RootImage", files.last(name, "RootImage"))
        for words in files.commands(name, "BindPaths", "BindReadOnlyPaths"):
            for word in words:
                self._look("what it mounts", word.partition(":")[0])
        for value in self._values("LoadCredential", "LoadCredentialEncrypted"):
            self._look("its credential", value.partition(":")[2])
        if self.has_own_root:
            self._outlook.unevaluated += [
                f"{key}=" for key in ("ExecStart", "WorkingDirectory") if self._values(key)
            ]
        else:
            self._program()

    def _program(self) -> None:
        folder = self._files.last(self._name, "WorkingDirectory")
        self._look("its WorkingDirectory", folder, self._closed)
        for program, *arguments in self._files.commands(self._name, "ExecStart"):
            if program.lstrip("@+!:").startswith("-"):  # it may fail
                continue
            self._look("the interpreter of its program", _interpreter_of(program.lstrip("@+!:")))
            if os.path.basename(program) == "env" and arguments:
                program, *arguments = arguments
            script = next((word for word in arguments if not re.fullmatch(r"-[uBEIOPsSx]+", word)), "")
            is_script = re.search(r"^[^-].*[./]|^/", script) and "$" not in script
            if INTERPRETER.fullmatch(os.path.basename(program)) and is_script:
                self._look("its script", os.path.join(folder, script))
        for words in self._files.commands(self._name, *_MOUNTED):
            for path in words:
                if self._is_own_user and path.startswith("/") and is_gone(path):
                    # Whether a user's manager sets up mounts at all depends on its version and on the kernel.
                    self._outlook.unsure.append(f"it starts without {path}, which it mounts")
                elif not self._is_own_user:
                    self._look("what it mounts", path)

    def _look(self, what: str, path: str, problem: Callable[[str], str] = lambda _: "") -> None:
        """A path with `-` in front is optional. One that is not absolute is for `verify` to judge."""
        if not path.startswith("/"):
            return
        is_made_later = self._at_boot and path.startswith(("/run/", "/var/run/"))
        if "%" in path or is_made_later or (_is_hidden(path) and not self._is_own_user):
            self._outlook.unevaluated.append(f"{what}, {path}")
        elif why := "does not exist" if is_gone(path) else problem(path):
            self._outlook.obstacles.append(f"{what}, {path}, {why}")

    def _unreadable(self, path: str) -> str:
        return "is a folder" if os.path.isdir(path) else self._denied(path, os.R_OK, "read")

    def _unwritable(self, path: str) -> str:
        return "is a folder" if os.path.isdir(path) else self._denied(path, os.W_OK, "written")

    def _closed(self, path: str) -> str:
        return "is no folder" if os.path.isfile(path) else self._denied(path, os.X_OK, "entered")

    def _closed_to_files(self, path: str) -> str:
        return self._closed(path) or self._denied(path, os.W_OK, "written")

    def _denied(self, path: str, mode: int, verb: str) -> str:
        return f"may not be {verb}" if self._is_own_user and not os.access(path, mode) else ""


def _number(key: str, name: str) -> int | None:
    with suppress(KeyError):
        if name.isdigit():
            return int(name)
        return pwd.getpwnam(name).pw_uid if key == "User" else grp.getgrnam(name).gr_gid
    return None


def _interpreter_of(program: str) -> str:
    """What its `#!` line names. That of a console script goes with its virtual environment's Python."""
    with suppress(CannotRead, OSError):
        if program.startswith("/"):
            with plain_files.open_regular(program) as file:
                return os.fsdecode(b"".join(re.findall(rb"\A#! *(/\S+)", file.read(256))))
    return ""


def _error_at(path: str) -> OSError | None:
    try:
        os.stat(path)
    except OSError as error:
        return error
    return None


def is_gone(path: str) -> bool:
    return isinstance(_error_at(path), (FileNotFoundError, NotADirectoryError))


def _is_hidden(path: str) -> bool:
    return isinstance(_error_at(path), PermissionError)
