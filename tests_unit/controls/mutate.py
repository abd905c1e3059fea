"""Mutation testing: each invariant is changed in one place at a time, and its controls must notice.

Arguments are files or folders under tests_live or src/fleetvet/judges. With none, all are mutated. No file is written:
a mutant is run in place of its module, against the controls that reach its line. It fails if a mutant survives that
`harmless_mutants.yaml` does not list, or if that file lists one which no longer exists.
"""

import ast
import asyncio
import functools
import graphlib
import logging
import multiprocessing
import signal
import sys
from pathlib import Path

import yaml
from cosmic_ray.ast import ast_nodes, get_ast
from cosmic_ray.mutating import mutate_code
from cosmic_ray.plugins import get_operator, operator_names

from fleetvet.engine import catalog
from tests_unit.controls import branches, directly

# Swapping `+` for `**` or `==` for `is` makes mostly crashes and equivalents, at ten times the cost.
OPERATORS = (
    *("AddNot", "ReplaceAndWithOr", "ReplaceOrWithAnd", "ReplaceTrueWithFalse", "ReplaceFalseWithTrue"),
    *("NumberReplacer", "ReplaceUnaryOperator_Delete_Not", "ZeroIterationForLoop"),
    *("ReplaceContinueWithBreak", "ReplaceBreakWithContinue"),
    *(
        f"ReplaceComparisonOperator_{pair}"
        for pair in ("Eq_NotEq", "NotEq_Eq", "Is_IsNot", "IsNot_Is", "Gt_Lt", "Lt_Gt", "LtE_Gt", "GtE_Lt")
    ),
    *("ReplaceBinaryOperator_Add_Sub", "ReplaceBinaryOperator_Sub_Add"),
)
LIMIT = 20  # seconds for one control, after which the mutant is taken to hang
HARMLESS = yaml.safe_load(Path(__file__).with_name("harmless_mutants.yaml").read_text())
FOLDERS = (str(catalog.FOLDER), str(branches.JUDGES))
MODULES = branches.modules()


def replacements(source):
    """cosmic-ray's mutants, each with its first changed line."""
    lines, nodes = source.splitlines(), list(ast_nodes(get_ast(source)))
    for name in (name for name in operator_names() if name.rpartition("/")[2] in OPERATORS):
        operator = get_operator(name)()
        for n in range(sum(1 for node in nodes for _ in operator.mutation_positions(node))):
            mutated = mutate_code(source, operator, n)
            for line, (old, new) in enumerate(zip(lines, mutated.splitlines(), strict=False), 1):
                if old != new:
                    yield line, new.strip(), mutated
                    break


def dropped_operands(source):
    """Each `and` and `or` without one of its operands."""
    for node in ast.walk(tree := ast.parse(source)):
        if isinstance(node, ast.BoolOp):
            operands = node.values
            for dropped in operands:
                kept = [each for each in operands if each is not dropped]
                node.values = kept
                yield dropped.lineno, f"without `{ast.unparse(dropped)}`", ast.unparse(tree)
            node.values = operands


def mutants(source):
    """In the order of their lines. What the decorator declares is not mutated."""
    decorators = (each for node in ast.parse(source).body for each in getattr(node, "decorator_list", ()))
    declared = {n for each in decorators for n in range(each.lineno, each.end_lineno + 1)}
    return sorted(
        each for each in (*replacements(source), *dropped_operands(source)) if each[0] not in declared
    )


def statement_at(tree, line):
    """The lines of the innermost statement at that line, if it is in a function. Others run on import."""
    functions = (node for node in ast.walk(tree) if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)))
    inside = (node for function in functions for top in function.body for node in ast.walk(top))
    spans = (range(node.lineno, node.end_lineno + 1) for node in inside if isinstance(node, ast.stmt))
    return set(min((span for span in spans if line in span), key=len, default=()))


def importers(path):
    """The files that import that one, directly or through a judge. Each comes after all that it imports."""
    found = [path]
    for each in found:
        found += (other for other in MODULES if other not in found and each in imported_by(other))
    order = graphlib.TopologicalSorter({other: imported_by(other) for other in found}).static_order()
    return [other for other in order if other in found[1:]]


@functools.cache
def imported_by(path):
    imports = [node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.ImportFrom)]
    names = {name for n in imports for name in (n.module, *(f"{n.module}.{alias.name}" for alias in n.names))}
    return {other for other, module in MODULES.items() if module.__name__ in names}


def install(path, source, others):
    """Runs the source in its module, and then the modules that may have copied names from it."""
    exec(compile(source, str(path), "exec"), vars(MODULES[path]))
    for other, code in others.items():
        exec(code, vars(MODULES[other]))


async def leave_and_yield(timeout, *raised, leave=asyncio.Timeout.__aexit__):
    """Python 3.11 does not trace what runs in the same step as a cancellation (CPython issue 106749)."""
    try:
        return await leave(timeout, *raised)
    finally:
        await asyncio.sleep(0)


def lines_reached(name, control):
    """Of each invariant and each judge. The control must pass."""
    reached = set()

    def trace(frame, event, _):
        if frame.f_code.co_filename.startswith(FOLDERS):
            reached.add((frame.f_code.co_filename, frame.f_lineno))
            return trace
        return None

    sys.settrace(trace)
    try:
        directly.verify(catalog.named(name), control)
    finally:
        sys.settrace(None)
    return reached


def fails(name, control):
    signal.setitimer(signal.ITIMER_REAL, LIMIT, 1)
    try:
        directly.verify(catalog.named(name), control)
    except Exception:
        return True
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    return False


def give_up(*_):
    raise RuntimeError("the mutant hangs")


def invariants_using(path):
    files = (path, *importers(path))
    return [file.stem.removeprefix("test_") for file in files if file.stem.startswith("test_")]


def reach_of(name):
    """The lines that each of the invariant's controls reaches."""
    return [lines_reached(name, control) for control in directly.controls_of(name)]


def short_name(path):
    return f"{path.parent.name}/{path.name}"


def named(tree, line, change):
    """A mutant's name has no line number, so that it outlasts an edit elsewhere in the file."""
    functions = (node for node in ast.walk(tree) if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)))
    around = [function.name for function in functions if function.lineno <= line <= function.end_lineno]
    return f"{around[-1]} | {change}" if around else change


def complaints(path):
    """The file's numbers of mutants and of harmless ones, and a line for each survivor and each stale entry."""
    source, found, catchers = path.read_text(), [], {}
    harmless = {name for names in HARMLESS.get(short_name(path), {}).values() for name in names}
    others = {other: compile(other.read_text(), str(other), "exec") for other in importers(path)}
    rows = [
        (name, control, lines)
        for name in invariants_using(path)
        for control, reached in zip(directly.controls_of(name), REACH[name], strict=True)
        if (lines := {line for file, line in reached if file == str(path)}) or path.stem == f"test_{name}"
    ]
    tree, made = ast.parse(source), mutants(source)
    names = [named(tree, line, change) for line, change, _ in made]
    for (line, _, mutated), name in zip(made, names, strict=True):
        if name in harmless:
            continue
        statement = statement_at(tree, line)
        try:
            install(path, mutated, others)
        except Exception:  # it cannot be imported
            continue
        candidates = (row for row in rows if row[2] & statement or not statement)
        if catcher := next((row for row in candidates if fails(*row[:2])), None):
            catchers[id(catcher)] = catcher
            rows.sort(key=lambda row: row is not catcher)  # it is likely to catch the next one too
        else:
            found.append(f"{short_name(path)}:{line} survives: {name}")
    # A control that keeps state between its runs would seem to catch every mutant.
    install(path, source, others)
    found += (
        f"{name}: fails with no mutant: {row}" for name, row, _ in catchers.values() if fails(name, row)
    )
    found += (f"{short_name(path)} no longer has: {name}" for name in sorted(harmless.difference(names)))
    return len(made), sum(name in harmless for name in names), found


def in_processes(function, items):
    """Each item gets a new process, so that no mutant outlives its file."""
    with multiprocessing.get_context("fork").Pool(maxtasksperchild=1) as pool:
        yield from pool.imap(function, items)


if __name__ == "__main__":
    asyncio.Timeout.__aexit__ = leave_and_yield
    directly.keep_calls_in_lists()
    logging.disable()  # or each drill on a fake announces itself
    signal.signal(signal.SIGALRM, give_up)
    wanted = [Path(each).resolve() for each in sys.argv[1:] or FOLDERS]
    if not (paths := sorted(path for path in MODULES if any(map(path.is_relative_to, wanted)))):
        sys.exit("those paths hold no invariant and no judge")
    names = sorted({name for path in paths for name in invariants_using(path)})
    REACH = dict(zip(names, in_processes(reach_of, names), strict=True))
    total = harmless = problems = 0
    for made, listed, found in in_processes(complaints, paths):
        total, harmless, problems = total + made, harmless + listed, problems + len(found)
        for line in found:
            print(line, flush=True)
    print(f"{total} mutants, of which {harmless} are listed as harmless; {problems} problems")
    sys.exit(bool(problems))
