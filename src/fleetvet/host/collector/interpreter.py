"""How a running Python process was started, and the module search path that this gave it."""

from __future__ import annotations

import ast
import glob
import os
import re
import shutil
from dataclasses import dataclass, field

from . import files
from .facts import CannotRead
from .procfs import Running

_TAKES_A_VALUE = "cmWX"
_HARMLESS_PTH = re.compile(r"distutils-precedence|_virtualenv|.*coverage|pytest-cov|.*-nspkg")


@dataclass
class Start:
    script: str = ""
    module: str = ""
    arguments: list[str] = field(default_factory=list)
    path: list[str] = field(default_factory=list)
    libraries: list[str] = field(default_factory=list)  # the entries of `path` that are not the fleet's code
    editable: dict[str, str] = field(default_factory=dict)  # packages that setuptools' finder maps elsewhere
    doubt: str = ""


def start_of(process: Running) -> Start:
    if not process.is_python:
        raise CannotRead(f"process {process.pid} runs {process.executable}, not Python")
    start, flags = _parse(process.argv)
    environment = {} if flags & {"E", "I"} else process.environment
    if start.script:
        start.script = os.path.join(process.cwd, start.script)
    if not flags & {"I", "P"} and not environment.get("PYTHONSAFEPATH"):
        start.path.append(os.path.dirname(os.path.realpath(start.script)) if start.script else process.cwd)
    if environment.get("PYTHONPATH"):
        start.path += (os.path.join(process.cwd, entry) for entry in environment["PYTHONPATH"].split(":"))
    if environment.get("PYTHONHOME"):
        start.doubt = "PYTHONHOME is set"
    standard, sites = _libraries(
        process, with_user=not flags & {"s", "I"} and not environment.get("PYTHONNOUSERSITE")
    )
    start.path.append(standard)
    start.libraries = [standard, *sites]
    for site in [] if "S" in flags else filter(os.path.isdir, sites):
        start.path.append(site)
        for pth in sorted(glob.glob(glob.escape(site) + "/*.pth")):
            _read_pth(pth, start)
    for folder in start.path:
        for hook in filter(os.path.isfile, (f"{folder}/sitecustomize.py", f"{folder}/usercustomize.py")):
            if re.search(rb"sys\.(meta_)?path|addsitedir", files.read(hook)):
                start.doubt = f"{hook} may change the search path"
    return start


def _parse(argv: list[str]) -> tuple[Start, set[str]]:
    flags: set[str] = set()
    rest = argv[1:]
    while rest and rest[0].startswith("-") and rest[0] != "-":
        option = rest.pop(0)
        for n, letter in enumerate("" if option.startswith("--") else option[1:], 2):
            flags.add(letter)
            if letter in _TAKES_A_VALUE:
                value = option[n:] or rest.pop(0)
                if letter == "m":
                    return Start(module=value, arguments=rest), flags
                break
    if not rest or rest[0] == "-" or "c" in flags:
        raise CannotRead("the process names no script or module on its command line")
    return Start(script=rest[0], arguments=rest[1:]), flags


def _libraries(process: Running, with_user: bool) -> tuple[str, list[str]]:
    """The standard library and the site folders. Only the unresolved argv[0] shows a virtual environment."""
    named = process.argv[0]
    python = (
        os.path.join(process.cwd, named)
        if "/" in named
        else shutil.which(named, path=process.environment.get("PATH"))
    )
    prefix, name = os.path.dirname(os.path.dirname(process.executable)), os.path.basename(process.executable)
    venv = os.path.dirname(os.path.dirname(os.path.normpath(python or process.executable)))
    sites = []
    if os.path.isfile(f"{venv}/pyvenv.cfg"):
        sites = sorted(glob.glob(glob.escape(venv) + "/lib/python*/site-packages"))
        if not re.search(rb"(?i)include-system-site-packages\s*=\s*true", files.read(f"{venv}/pyvenv.cfg")):
            return f"{prefix}/lib/{name}", sites
    if with_user:
        sites.append(f"{process.environment.get('HOME', '')}/.local/lib/{name}/site-packages")
    layouts = (
        "local/lib/{}/dist-packages",
        "local/lib/{}/site-packages",
        "lib/python3/dist-packages",
        "lib/{}/site-packages",
    )
    return f"{prefix}/lib/{name}", sites + [f"{prefix}/{layout.format(name)}" for layout in layouts]


def _read_pth(pth: str, start: Start) -> None:
    site = os.path.dirname(pth)
    for line in files.read(pth).decode("utf-8-sig", "replace").splitlines():
        if finder := re.match(r"import (__editable__\w+)", line):
            for node in ast.parse(files.read(f"{site}/{finder[1]}.py")).body:
                if (
                    isinstance(node, (ast.Assign, ast.AnnAssign))
                    and node.value
                    and ast.unparse(node).startswith("MAPPING")
                ):
                    start.editable.update(ast.literal_eval(node.value))
        elif line.startswith(("import ", "import\t")):
            if not _HARMLESS_PTH.match(os.path.basename(pth)):
                start.doubt = f"{pth} runs code at start-up"
        elif line.strip() and not line.startswith("#"):
            start.path.append(os.path.join(site, line.rstrip()))
