"""What live code does with a name or a string. Comments are not in a syntax tree to begin with."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from ..facts import Site
from .imports import LiveCode, Source, is_taken

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_LOOKUPS = ("get", "pop", "getattr", "itemgetter", "attrgetter")


class Index:
    """The nodes of a unit's live code that can run: no docstring, dead branch or definition that none mentions."""

    def __init__(self, code: LiveCode) -> None:
        self.parents: dict[ast.AST, ast.AST] = {}
        self.sources: dict[ast.AST, Source] = {}
        self.mentioned, self.modules = set(code.mentioned), set(code.modules) - code.libraries
        waiting: dict[str, list[tuple[ast.AST, Source, bool]]] = {}
        queue: list[tuple[ast.AST, Source, bool]] = [
            (source.tree, source, name in code.main) for name, source in code.modules.items() if source.tree
        ]
        for node, source, is_main in queue:
            self.sources[node] = source
            if name := mention(node):
                self.mentioned.add(name)
                queue += waiting.pop(name, [])
            for child in _children(node, is_main):
                self.parents[child] = node
                if (
                    _needs_mention(child, node)
                    and (called := getattr(child, "name", "")) not in self.mentioned
                ):
                    waiting.setdefault(called, []).append((child, source, is_main))
                else:
                    queue.append((child, source, is_main))

    def site(self, node: ast.AST, kind: str) -> Site:
        source = self.sources[node]
        return Site(f"{source.name}:{getattr(node, 'lineno', 0)}", kind, source.doubt)

    def ancestors(self, node: ast.AST) -> Iterator[tuple[ast.AST, ast.AST]]:
        """Each ancestor, with its child on the way down to `node`."""
        while node in self.parents:
            yield self.parents[node], node
            node = self.parents[node]

    def reads(self, name: str) -> list[Site]:
        keys = [node for node in self.sources if isinstance(node, ast.Constant) and node.value == name]
        constants = {each for key in keys for each in assigned(self.parents[key])}  # as in KEY = "name"
        keys_by_name = (
            node for node in self.sources if mention(node) in constants and self._is_key(node, name)
        )
        direct = (node for node in self.sources if self._is_read(node, name))
        return [self.site(node, "read") for node in (*direct, *keys_by_name)]

    def uses(self, string: str) -> list[Site]:
        return [self.site(n, "use") for n in self.sources if has_text(n, string) and not self._is_shelved(n)]

    def _is_read(self, node: ast.AST, name: str) -> bool:
        if mention(node) != name or isinstance(node, ast.alias):
            return False
        return (
            self._is_key(node, name) if isinstance(node, ast.Constant) else not self._is_passed_on(node, name)
        )

    def _is_key(self, node: ast.AST, name: str) -> bool:
        parent = self.parents[node]
        if isinstance(parent, ast.Subscript):
            return isinstance(parent.ctx, ast.Load) and not self._is_passed_on(parent, name)
        if isinstance(parent, ast.Call):
            is_lookup = mention(parent.func) in (*_LOOKUPS, "getenv") and node in parent.args[:2]
            return is_lookup and not self._is_passed_on(parent, name)
        return type(parent).__name__ == "MatchMapping"

    def _is_passed_on(self, node: ast.AST, name: str) -> bool:
        """Whether the value is only thrown away, or written again under the same name."""
        parent = self.parents[node]
        if isinstance(parent, ast.Call) and mention(parent.func) in ("bool", "int", "str", "float"):
            return self._is_passed_on(parent, name)
        if isinstance(parent, ast.Dict) and node in parent.values:
            return getattr(parent.keys[parent.values.index(node)], "value", None) == name
        if isinstance(parent, ast.Assign):
            return self._is_shelved(node) or all(
                name in (getattr(t, "id", ""), getattr(t, "attr", ""), mention(getattr(t, "slice", t)))
                for t in parent.targets
            )
        return isinstance(parent, ast.Expr) or (isinstance(parent, ast.keyword) and parent.arg == name)

    def _is_shelved(self, node: ast.AST) -> bool:
        """Whether the value only ends up in a variable that nothing reads."""
        for parent, _ in self.ancestors(node):
            if isinstance(parent, (ast.Call, ast.stmt)):
                return bool(assigned(parent)) and not self.mentioned.intersection(assigned(parent))
        return False


def mention(node: ast.AST) -> str:
    """The name that a node refers to, if any."""
    if isinstance(node, ast.Constant):
        return node.value if isinstance(node.value, str) else ""
    if isinstance(node, ast.alias):
        return node.name if node.asname else ""
    if isinstance(node, (ast.Name, ast.Attribute)) and isinstance(node.ctx, ast.Load):
        return node.id if isinstance(node, ast.Name) else node.attr
    return ""


def assigned(node: ast.AST) -> list[str]:
    if not isinstance(node, (ast.Assign, ast.AnnAssign)):
        return []
    targets = node.targets if isinstance(node, ast.Assign) else [node.target]
    return [
        t.id if isinstance(t, ast.Name) else t.attr
        for t in targets
        if isinstance(t, (ast.Name, ast.Attribute))
    ]


def has_text(node: ast.AST, string: str) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str) and string in node.value


def _needs_mention(node: ast.AST, parent: ast.AST) -> bool:
    """A framework may call what is decorated, a special method, or any method of a class with a base."""
    if not isinstance(node, (*FUNCTIONS, ast.ClassDef)) or node.decorator_list or node.name.endswith("__"):
        return False
    return isinstance(parent, ast.Module) or (isinstance(parent, ast.ClassDef) and not parent.bases)


def _children(node: ast.AST, is_main: bool) -> Iterator[ast.AST]:
    taken = is_taken(node, is_main) if isinstance(node, ast.If) else None
    children = ast.iter_child_nodes(node) if taken is None else getattr(node, "body" if taken else "orelse")
    for child in children:
        is_comment = isinstance(child, ast.Expr) and isinstance(child.value, (ast.Constant, ast.JoinedStr))
        if (
            not is_comment
            and assigned(child) != ["__all__"]
            and not isinstance(child, (ast.expr_context, ast.operator))
        ):
            yield child
