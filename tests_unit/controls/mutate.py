"""Mutation testing: cosmic-ray changes each invariant in a copy of the checkout, and its controls must notice.

Arguments name files of tests_live, such as `test_streaming`. With none, all are mutated. Survivors are printed.
"""

import ast
import importlib
import os
import shutil
import signal
import sys
import tempfile
from pathlib import Path

from cosmic_ray.ast import ast_nodes, get_ast
from cosmic_ray.mutating import mutate_code
from cosmic_ray.plugins import get_operator, operator_names

from fixtures import ROOT

# Swapping `+` for `**` or `==` for `is` makes mostly crashes and equivalents, at ten times the cost.
OPERATORS = (
    *(
        "AddNot",
        "ReplaceAndWithOr",
        "ReplaceOrWithAnd",
        "ReplaceTrueWithFalse",
        "ReplaceFalseWithTrue",
        "NumberReplacer",
    ),
    *(
        "ReplaceUnaryOperator_Delete_Not",
        "ReplaceContinueWithBreak",
        "ReplaceBreakWithContinue",
        "ZeroIterationForLoop",
    ),
    *(
        f"ReplaceComparisonOperator_{pair}"
        for pair in ("Eq_NotEq", "NotEq_Eq", "Is_IsNot", "IsNot_Is", "Gt_Lt", "Lt_Gt", "LtE_Gt", "GtE_Lt")
    ),
    *("ReplaceBinaryOperator_Add_Sub", "ReplaceBinaryOperator_Sub_Add"),
)


def mutants(source):
    """Each mutant's first changed line, and its source. What the decorator declares is not mutated."""
    lines, nodes = source.splitlines(), list(ast_nodes(get_ast(source)))
    decorators = (each for node in ast.parse(source).body for each in getattr(node, "decorator_list", ()))
    declared = {n for each in decorators for n in range(each.lineno, each.end_lineno + 1)}
    for name in (name for name in operator_names() if name.rpartition("/")[2] in OPERATORS):
        operator = get_operator(name)()
        for n in range(sum(1 for node in nodes for _ in operator.mutation_positions(node))):
            mutated = mutate_code(source, operator, n)
            line, text = next(
                (
                    (k, new)
                    for k, (old, new) in enumerate(zip(lines, mutated.splitlines(), strict=False), 1)
                    if old != new
                ),
                (0, ""),
            )
            if line and line not in declared:
                yield f"{line}: {text.strip()}", mutated


def users_of(stem, sources):
    """The invariants that import that file, directly or through a helper. Its own comes first."""
    through = [stem, *(name for name, text in sources.items() if name[0] == "_" and stem in text)]
    users = [
        name for name, text in sources.items() if name[0] != "_" and any(each in text for each in through)
    ]
    return [name.removeprefix("test_") for name in sorted(users, key=lambda name: name != stem)]


def is_caught(path, mutated, names):
    """In a forked process, which has everything imported but the invariants."""
    path.write_text(mutated)
    if not (child := os.fork()):
        try:
            signal.alarm(30)
            for name in names:
                for control in directly.controls_of(name):
                    directly.verify(catalog.catalog()[name], control)
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] != 0


if __name__ == "__main__":
    from fleetvet.engine import catalog
    from tests_unit.controls import directly

    sys.dont_write_bytecode, total, survivors = True, 0, 0
    every = {path.stem: path.read_text() for path in ROOT.glob("tests_live/*/*.py")}
    for path in ROOT.glob("tests_unit/controls/*/test_*.py"):
        importlib.import_module(f"tests_unit.controls.{path.parent.name}.{path.stem}")
    with tempfile.TemporaryDirectory() as folder:
        catalog.FOLDER = shutil.copytree(
            ROOT / "tests_live", Path(folder, "live"), ignore=shutil.ignore_patterns("__pycache__")
        )
        for path in sorted(catalog.FOLDER.glob("*/*.py")):
            if path.stem not in sys.argv[1:] and sys.argv[1:]:
                continue
            for name in [name for name in sys.modules if name.startswith(catalog.BUILT_IN)]:
                del sys.modules[name]
            catalog.modules.cache_clear()
            catalog.catalog.cache_clear()
            source, users = path.read_text(), users_of(path.stem, every)
            assert not is_caught(path, source, users), f"the controls of {path.stem} fail as it is"
            for change, mutated in mutants(source):
                total += 1
                if not is_caught(path, mutated, users):
                    survivors += 1
                    print(f"{path.stem}:{change}", flush=True)
            path.write_text(source)
    print(f"{survivors} of {total} mutants survived")
