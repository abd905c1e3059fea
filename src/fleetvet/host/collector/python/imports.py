"""A unit's live code: the modules reached from its running process by following imports.

/proc does not say which sources a process loaded, and asking its interpreter would run the fleet's code.
So the imports are resolved statically, in the order that they run, and every guess is recorded as a doubt.
"""

from __future__ import annotations

import ast
import functools
import os
import re
import stat
import warnings
import zipfile
from contextlib import suppress
from dataclasses import dataclass, replace

from ..facts import CannotRead
from ..procfs import Running
from .folding import Folder, Unfoldable
from .search_path import SearchPath, edits_path

MAX_SOURCE = 2 * 1024 * 1024
_CLOCK_SLACK = 0.05  # a start time is known to a clock tick or two
_APP = re.compile(r"([A-Za-z_][\w.]*):([A-Za-z_]\w*)[\w.()]*")  # how ASGI servers name what they import
_MAX_ROUNDS = 50  # of a loop that is unrolled


@dataclass
class Source:
    """One module. `path` is as the interpreter found it, with links unresolved."""

    path: str
    folders: list[str]  # where its submodules are, if it is a package
    doubt: str = ""  # why the process may not have imported this file
    place_doubt: str = ""  # the part of that which a later, unconditional import does not settle
    tree: ast.Module | None = None  # None for a library, which is not followed
    is_walked: bool = False
    name: str = ""  # the real path, as it is shown


@dataclass
class _Context:
    name: str
    source: Source
    folder: Folder
    doubt: str = ""  # why this statement may not have run


@functools.cache
def parse(source: bytes, name: str) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(source, name)


class LiveCode:
    """`packages` are followed even where they are installed among the libraries."""

    def __init__(self, process: Running, packages: set[str], stated: list[str] | None = None) -> None:
        self.modules: dict[str, Source] = {}
        self.gaps: list[str] = []  # why there may be live code that was not found
        self.mentioned: set[str] = set()  # what a server was told to call, as in `module:factory`
        self._process, self._packages = process, packages
        self.served: list[str] = []  # the modules of those
        self._path = SearchPath(process, stated or [])
        self._start, self.view = (start := self._path.start), self._path.view
        self._set_ups: dict[tuple[str, str], ast.FunctionDef] = {}
        self._functions: list[tuple[ast.FunctionDef | ast.AsyncFunctionDef, _Context]] = []
        self.main = (start.module, f"{start.module}.__main__") if start.module else ("__main__",)
        self.entry = start.script or f"-m {start.module}"
        if start.script:
            if not self.view.is_file(start.script):
                raise CannotRead(f"the script that it runs, {start.script}, is gone or cannot be read")
            self._run("__main__", self.modules.setdefault("__main__", self._source(start.script, [])), "")
        else:
            self._import(f"{start.module}.__main__", "")
        self._import_app()
        self._enter_functions()
        if (
            "." in self._path.unsettled
            and not stated
            and not (start.script and os.path.isabs(process.argv[-len(start.arguments) - 1]))
        ):
            for source in self.modules.values():
                source.doubt = (
                    source.doubt or "the process changes its working folder, so its first is unknown"
                )
        self.gaps += filter(None, [self._path.doubt])

    def _source(self, path: str, folders: list[str]) -> Source:
        return Source(path, folders, name=path and self.view.name(path))

    @property
    def sources(self) -> list[Source]:
        return [source for source in self.modules.values() if source.tree]

    @property
    def libraries(self) -> set[str]:
        return {name for name, source in self.modules.items() if source.path and not source.tree}

    def _enter_functions(self) -> None:
        """An import inside a function counts once some live code names that function."""
        while True:
            names = self.mentioned.union(*(_names(source.tree) for source in self.sources))
            ready = [each for each in self._functions if _may_run(each[0], names)]
            if not ready:
                return
            self._functions = [each for each in self._functions if not _may_run(each[0], names)]
            for function, context in ready:
                self._block(function.body, context, in_function=True)

    def changed(self) -> tuple[list[str], list[str]]:
        """The live files and links that changed after the start, and the folders that may have been swapped.

        ctime is used because `cp -p` and rsync keep mtime. A rename moves a folder's ctime but not its mtime.
        """
        started, changed, swapped = self._process.started + _CLOCK_SLACK, [], []
        steps = {
            step for s in self.sources for path in (s.path, self.view.real(s.path)) for step in _steps(path)
        }
        for step in sorted(steps):
            try:
                status = self.view.lstat(step)
            except NotADirectoryError:  # it lies in an archive, which is a step of its own
                continue
            if status.st_ctime <= started:
                continue
            if not stat.S_ISDIR(status.st_mode):
                changed.append(step)
            elif status.st_ctime_ns > status.st_mtime_ns:
                swapped.append(f"{step} was moved or had its attributes changed after the process started")
        return changed, swapped

    def _import_app(self) -> None:
        start = self._start
        if os.path.basename(start.script or start.module) not in ("uvicorn", "gunicorn", "hypercorn"):
            return
        options = re.findall(r"\0--(?:app-dir|pythonpath)[=\0]([^\0]*)", "\0" + "\0".join(start.arguments))
        self._path.entries.insert(0, self._process.cwd)
        for folder in ",".join(options).split(","):
            self._path.entries.insert(0, os.path.join(self._process.cwd, folder))
        if not [app for app in start.arguments if self._serve(app, "")]:
            self.gaps.append(f"{self.entry} names no application on its command line")

    def _serve(self, text: str, doubt: str) -> bool:
        if app := _APP.fullmatch(text):
            self.mentioned.add(app[2])
            self.served.append(app[1])
            self._import(app[1], doubt)
        return bool(app)

    def _import(self, name: str, doubt: str) -> Source | None:
        parent_name, _, last = name.rpartition(".")
        parent = self._import(parent_name, doubt) if parent_name else None
        if parent_name and not parent:
            return None
        source = self.modules.get(name)
        if not source:
            found = self._path.find(last, parent.folders if parent else None)
            if not found and name in self._start.editable:
                mapped = self._start.editable[name]
                found = self._path.find(os.path.basename(mapped), [os.path.dirname(mapped)])
            if not found:
                return None
            source = self._source(*found)
            source.place_doubt = parent.place_doubt if parent else self._path.doubt
            self.modules[name] = source
        if not source.is_walked or (source.doubt and not (doubt or source.place_doubt)):
            self._run(name, source, doubt)
        return source

    def _run(self, name: str, source: Source, doubt: str) -> None:
        source.is_walked, source.doubt = True, doubt or source.place_doubt
        is_library = source.path.startswith(tuple(f"{folder}/" for folder in self._start.libraries))
        if not source.path or (is_library and name.partition(".")[0] not in self._packages):
            return
        if source.path.endswith((".so", ".pyc")):
            self.gaps.append(f"{source.path} is compiled, and cannot be read")
            return
        try:
            source.tree = parse(self.view.read(source.path, MAX_SOURCE), source.name)
        except (
            OSError,
            CannotRead,
            zipfile.BadZipFile,
            SyntaxError,
            ValueError,
            RecursionError,
            MemoryError,
        ) as error:
            cause = f"line {error.lineno}: {error.msg}" if isinstance(error, SyntaxError) else error
            source.doubt = f"{source.path} cannot be parsed: {cause}"
            self.gaps.append(source.doubt)
            return
        context = _Context(name, source, self._path.folder(source.path), source.doubt)
        self._block(source.tree.body, context)

    def _block(self, block: list[ast.stmt], context: _Context, in_function: bool = False) -> None:
        for node in block:
            if isinstance(node, (ast.Import, ast.ImportFrom)):
                self._import_statement(node, context)
            elif isinstance(node, ast.FunctionDef) and _is_set_up(node, context):
                self._set_ups[context.name, node.name] = node
            elif set_up := self._set_ups.pop((context.name, _called(node)), None):
                outer = dict(context.folder.values)
                self._block(set_up.body, context, in_function)
                context.folder.values = outer
            elif isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
                self._functions.append((node, context))
                self._path.note_effects(node, context.folder, "may run at any time")
            elif isinstance(node, ast.If):
                self._branch(node, context, in_function)
            else:
                self._statement(node, context, in_function)

    def _branch(self, node: ast.If, context: _Context, in_function: bool) -> None:
        taken = is_taken(node, is_main=context.name in self.main)
        if taken is None and not in_function and edits_path(node, context.folder):
            with suppress(Unfoldable):
                taken = bool(context.folder.fold(node.test))
        if taken is None:
            self._block(node.body + node.orelse, _conditional(context, node), in_function)
        else:
            self._block(node.body if taken else node.orelse, context, in_function)

    def _unroll(self, node: ast.For, context: _Context) -> bool:
        """Follows a loop that edits the search path, if what it runs over can be worked out."""
        has_jump = any(isinstance(child, (ast.Break, ast.Continue)) for child in ast.walk(node))
        with suppress(Unfoldable):
            items = context.folder.fold(node.iter)
            if (
                isinstance(node.target, ast.Name)
                and isinstance(items, list)
                and len(items) <= _MAX_ROUNDS
                and not has_jump
            ):
                for item in items:
                    context.folder.values[node.target.id] = item
                    self._block(node.body, context)
                self._block(node.orelse, context)
                return True
        return False

    def _statement(self, node: ast.stmt, context: _Context, in_function: bool) -> None:
        is_loop = isinstance(node, ast.For) and not in_function and edits_path(node, context.folder)
        if is_loop and isinstance(node, ast.For) and self._unroll(node, context):
            return
        if hasattr(node, "body") or hasattr(node, "cases"):
            is_certain = isinstance(node, (ast.Try, ast.With, ast.AsyncWith, ast.ClassDef))
            body = [*getattr(node, "body", []), *getattr(node, "orelse", []), *getattr(node, "finalbody", [])]
            self._block(body, context if is_certain else _conditional(context, node), in_function)
            for branch in (*getattr(node, "handlers", []), *getattr(node, "cases", [])):
                self._block(branch.body, _conditional(context, branch.body[0]), in_function)
            return
        if not in_function and (context.doubt or not self._path.apply(node, context.folder)):
            self._path.note_effects(node, context.folder, "cannot be worked out")
            self._assign(node, context)
        for call in (child for child in ast.walk(node) if isinstance(child, ast.Call)):
            self._dynamic_import(call, context)

    def _assign(self, node: ast.stmt, context: _Context) -> None:
        folder, values = context.folder, []
        if (
            isinstance(node, (ast.Assign, ast.AnnAssign))
            and node.value
            and context.doubt == context.source.doubt
        ):
            with suppress(Unfoldable):
                values.append(folder.fold(node.value))
        for call in (
            n for n in ast.walk(node) if isinstance(n, ast.Call) and isinstance(n.func, ast.Attribute)
        ):
            if isinstance(folder.values.get(owner := folder.dotted(call.func).rpartition(".")[0]), list):
                del folder.values[owner]  # the list may have been changed in place
        for name in (n for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)):
            folder.values.pop(name.id, None)
            if values and name in getattr(node, "targets", [getattr(node, "target", None)]):
                folder.values[name.id] = values[0]

    def _dynamic_import(self, call: ast.Call, context: _Context) -> None:
        function = context.folder.dotted(call.func)
        keywords = {keyword.arg: keyword.value for keyword in call.keywords}
        first = next(iter(call.args), keywords.get("app"))
        literal = first.value if isinstance(first, ast.Constant) and isinstance(first.value, str) else ""
        if function in ("uvicorn.run", "uvicorn.Config"):
            if "app_dir" in keywords:
                self._path.suspect(f"{context.source.path}:{call.lineno} gives an app_dir")
            self._serve(literal, context.doubt)
        elif function in ("importlib.import_module", "__import__") and literal[:1].isalpha():
            self._import(literal, context.doubt)
        elif function.endswith(("import_module", "__import__", "exec_module", "run_path", "run_module")):
            self.gaps.append(
                f"{context.source.path}:{call.lineno} imports a module that is named at run time"
            )

    def _import_statement(self, node: ast.Import | ast.ImportFrom, context: _Context) -> None:
        base = getattr(node, "module", None) or ""
        if level := getattr(node, "level", 0):
            package = context.name.split(".") if context.source.folders else context.name.split(".")[:-1]
            base = ".".join(filter(None, [*package[: len(package) - level + 1], base]))
        for alias in node.names:
            name = f"{base}.{alias.name}" if base else alias.name
            if alias.asname or base:
                context.folder.aliases[alias.asname or alias.name] = name
            context.folder.values.pop(alias.asname or alias.name, None)
            self._import(name, context.doubt)


def is_taken(node: ast.If, is_main: bool) -> bool | None:
    """Whether the branch runs, where the condition alone says so."""
    if isinstance(node.test, ast.Constant):
        return bool(node.test.value)
    known = {"__name__ == '__main__'": is_main, "TYPE_CHECKING": False, "typing.TYPE_CHECKING": False}
    return known.get(ast.unparse(node.test))


@functools.cache
def _names(tree: ast.Module) -> set[str]:
    fields = {ast.Name: "id", ast.Attribute: "attr", ast.alias: "name", ast.Constant: "value"}
    return {getattr(node, fields[type(node)]) for node in ast.walk(tree) if type(node) in fields}


def _may_run(function: ast.FunctionDef | ast.AsyncFunctionDef, names: set[str]) -> bool:
    """A framework may call a method, or what is decorated, unnamed."""
    return function.name in names or bool(function.col_offset or function.decorator_list)


def _conditional(context: _Context, node: ast.stmt) -> _Context:
    return replace(context, doubt=context.doubt or f"{context.source.path}:{node.lineno} may or may not run")


def _called(node: ast.stmt) -> str:
    """The function that a statement such as `main()` or `sys.exit(main())` calls."""
    found = isinstance(node, ast.Expr) and re.fullmatch(r"(?:sys\.exit\()?(\w+)\(\)\)?", ast.unparse(node))
    return found[1] if found else ""


def _is_set_up(function: ast.FunctionDef, context: _Context) -> bool:
    """Whether it edits the search path, runs to its end, and is called in one place, outside any function."""
    if function.decorator_list or function.col_offset or ast.unparse(function.args):
        return False
    if not context.source.tree or not edits_path(function, context.folder):
        return False
    leaves = [node for node in ast.walk(function) if isinstance(node, (ast.Return, ast.Yield, ast.Global))]
    outer = [
        s for node in context.source.tree.body for s in (node.body if isinstance(node, ast.If) else [node])
    ]
    mentions = [node for node in ast.walk(context.source.tree) if getattr(node, "id", "") == function.name]
    return leaves in ([], function.body[-1:]) and len(mentions) == 1 and function.name in map(_called, outer)


def _steps(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[:n]) for n in range(2, len(parts) + 1)]
