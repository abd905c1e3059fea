"""Measures which branches of the invariants and their judges the controls take.

SlipCover puts probes into the code of those files alone. A tracer, as coverage.py uses, would halve the speed of all
the rest. The functions have the probed code only while a control runs, so that no other test counts.
"""

import ast
import importlib
import inspect
import sys
from contextlib import contextmanager
from pathlib import Path

from fleetvet import judges
from fleetvet.engine import catalog

JUDGES = Path(judges.__file__).parent


def modules():
    """Each invariant and each judge, by its file."""
    found = {
        path: sys.modules[catalog.named(name).check.__module__] for name, path in catalog.files().items()
    }
    for path in JUDGES.rglob("*.py"):
        if path.stem != "__init__":
            found[path] = importlib.import_module(
                ".".join(path.relative_to(JUDGES.parents[1]).with_suffix("").parts)
            )
    return found


class Branches:
    def __init__(self):
        import slipcover.branch

        self._probes, self._swaps = slipcover.Slipcover(branch=True, exclude_lines=[]), []
        for path, module in modules().items():
            tree = slipcover.branch.preinstrument(ast.parse(path.read_text()))
            probed = self._probes.instrument(compile(tree, str(path), "exec"))
            by_line = {(code.co_qualname, code.co_firstlineno): code for code in _nested(probed)}
            for function in _functions(module):
                if (plain := function.__code__).co_filename == str(path):
                    self._swaps.append((function, plain, by_line[plain.co_qualname, plain.co_firstlineno]))

    @contextmanager
    def counting(self):
        for function, _, probed in self._swaps:
            function.__code__ = probed
        try:
            yield
        finally:
            for function, plain, _ in self._swaps:
                function.__code__ = plain

    def missed(self):
        """By file, the lines and branches of its functions that were not taken. The rest of a file runs on import."""
        found = {}
        for file, measured in self._probes.get_coverage()["files"].items():
            inside = _lines_in_functions(Path(file))
            found[file] = [line for line in measured["missing_lines"] if line in inside]
            found[file] += (branch for branch in measured["missing_branches"] if branch[0] in inside)
        return found


def _nested(code):
    for inner in filter(inspect.iscode, code.co_consts):
        yield inner
        yield from _nested(inner)


def _functions(owner):
    """Those of a module, and of its own classes."""
    for value in vars(owner).values():
        if inspect.isclass(value) and inspect.ismodule(owner) and value.__module__ == owner.__name__:
            yield from _functions(value)
        elif isinstance(value, property):
            yield value.fget
        elif inspect.isfunction(value):
            yield inspect.unwrap(value)


def _lines_in_functions(path):
    nodes = ast.walk(ast.parse(path.read_text()))
    functions = (node for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef))
    return {line for node in functions for line in range(node.body[0].lineno, node.end_lineno + 1)}
