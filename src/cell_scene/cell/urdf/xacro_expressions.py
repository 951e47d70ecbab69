"""xacro's ``${...}`` is Python's ``eval``. This keeps it to data: numbers, text, lists, YAML and mathematics.

Every way from a value to the interpreter passes an attribute of a function, class, frame or generator, or a name
with two underscores. Neither is allowed.
"""

import ast
from functools import cache
from types import CodeType
from typing import Any

_DATA = (str, int, float, complex, list, tuple, dict, set, frozenset, range)


def _attribute(value: object, name: str) -> object:
    if not isinstance(value, _DATA) or (name.startswith("_") and not (isinstance(value, dict) and name in value)):
        raise PermissionError(f"an expression may not read .{name} of a {type(value).__name__}")
    if isinstance(value, str) and name.startswith("format") and "__" in value:
        raise PermissionError("an expression may not format a text that holds two underscores")
    return getattr(value, name)


class _Confine(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> ast.AST:
        _refuse_special(node.id)
        return node

    def visit_arg(self, node: ast.arg) -> ast.AST:
        _refuse_special(node.arg)
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        _refuse_special(node.attr)
        return ast.Call(ast.Name("__attribute", ast.Load()), [self.visit(node.value), ast.Constant(node.attr)], [])


def _refuse_special(name: str) -> None:
    if name.startswith("__"):
        raise PermissionError(f"an expression may not use the name {name}")


@cache
def _compiled(expression: str) -> CodeType:
    tree = _Confine().visit(ast.parse(expression.strip(), mode="eval"))
    code: CodeType = compile(ast.fix_missing_locations(tree), "<expression>", "eval")
    return code


def confined_eval(expression: str, symbols: dict[str, Any], names: Any = None) -> Any:
    symbols.update(__builtins__={"__attribute": _attribute})
    return eval(_compiled(expression), symbols, names)
