"""How a running Python process was started, and the module search path that this gave it."""

from __future__ import annotations

import ast
import os
import re
from dataclasses import dataclass, field

from ..facts import CannotRead
from ..procfs import Running
from .view import View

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


def start_of(process: Running, view: View) -> Start:
    if not process.is_python:
        raise CannotRead(f"process {process.pid} runs {process.executable}, not Python")
    process.require_environment()
    start, flags = _parse(process.argv)
    environment = {} if flags & {"E", "I"} else process.environment
    if start.script:
        start.script = os.path.join(process.cwd, start.script)
    if start.script and (view.is_folder(start.script) or view.note_archive(start.script)):
        start.path.append(start.script)
        start.script += "/__main__.py"
    elif not flags & {"I", "P"} and not environment.get("PYTHONSAFEPATH"):
        start.path.append(os.path.dirname(view.real(start.script)) if start.script else process.cwd)
    if environment.get("PYTHONPATH"):
        start.path += (os.path.join(process.cwd, entry) for entry in environment["PYTHONPATH"].split(":"))
    if environment.get("PYTHONHOME"):
        start.doubt = "PYTHONHOME is set"
    standard, sites = _libraries(
        process, view, with_user=not flags & {"s", "I"} and not environment.get("PYTHONNOUSERSITE")
    )
    start.path.append(standard)
    start.libraries = [standard, *sites]
    for site in [] if "S" in flags else filter(view.is_folder, sites):
        add_site(site, start, view)
    for folder in start.path:
        for hook in filter(view.is_file, (f"{folder}/sitecustomize.py", f"{folder}/usercustomize.py")):
            if re.search(rb"sys\.(meta_)?path|addsitedir", view.read(hook)):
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
    if not rest or rest[0] in ("", "-") or "c" in flags:
        raise CannotRead("the process names no script or module on its command line")
    return Start(script=rest[0], arguments=rest[1:]), flags


def _libraries(process: Running, view: View, with_user: bool) -> tuple[str, list[str]]:
    """The standard library and the site folders. Only the unresolved argv[0] shows a virtual environment."""
    named = process.argv[0]
    on_path = (
        os.path.join(folder, named) for folder in process.environment.get("PATH", os.defpath).split(":")
    )
    python = os.path.join(process.cwd, named) if "/" in named else next(filter(view.is_file, on_path), None)
    prefix, name = os.path.dirname(os.path.dirname(process.executable)), os.path.basename(process.executable)
    venv = os.path.dirname(os.path.dirname(os.path.normpath(python or process.executable)))
    sites = []
    if view.is_file(f"{venv}/pyvenv.cfg"):
        sites = [f"{folder}/site-packages" for folder in view.glob(f"{venv}/lib", "python*")]
        if not re.search(rb"(?i)include-system-site-packages\s*=\s*true", view.read(f"{venv}/pyvenv.cfg")):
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


def add_site(site: str, start: Start, view: View) -> None:
    """As `site.addsitedir` does."""
    start.path += [site] if site not in start.path else []
    for pth in view.glob(site, "*.pth"):
        _read_pth(pth, start, view)


def _read_pth(pth: str, start: Start, view: View) -> None:
    site = os.path.dirname(pth)
    for line in view.read(pth).decode("utf-8-sig", "replace").splitlines():
        if finder := re.match(r"import (__editable__\w+)", line):
            for node in ast.parse(view.read(f"{site}/{finder[1]}.py")).body:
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
