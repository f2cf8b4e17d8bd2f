"""Works out GitHub's `${{ }}` expressions, as far as their values are known outside CI."""

import ast
import re
from collections.abc import Mapping

_EXPRESSION = re.compile(r"\$\{\{\s*(.*?)\s*\}\}", re.DOTALL)
_TOKEN = re.compile(r"'(?:[^']|'')*'|[A-Za-z_][\w.*-]*(?:\['[^']*'\])?|&&|\|\||!(?!=)|\s+")
_OPERATORS = {"&&": " and ", "||": " or ", "!": " ~"}
_CONSTANTS = {"always": "true", "success": "true", "failure": "false", "cancelled": "false"}

Values = Mapping[str, str]  # by dotted name. One that ends in a dot says that all others below it are empty


def filled(text: str, values: Values) -> str:
    """Replaces each expression with its value. An unknown one becomes a shell variable of a like name."""

    def replace(found: re.Match[str]) -> str:
        value = _evaluate(found[1], values)
        return "${" + re.sub(r"\W+", "_", found[1]).strip("_").upper() + "}" if value is None else value

    return _EXPRESSION.sub(replace, text)


def may_hold(condition: object, values: Values) -> bool:
    """Says whether an `if` can be true. One that depends on an unknown value can."""
    text = _EXPRESSION.sub(r"(\1)", str(condition or "true"))
    return _truth(_evaluate(text, values)) is not False


def _evaluate(text: str, values: Values) -> str | None:
    def respell(found: re.Match[str]) -> str:
        token = found[0]
        if token.startswith("'"):
            return repr(token[1:-1].replace("''", "'"))
        return " " if token.isspace() else _OPERATORS.get(token) or f"_[{token!r}]"

    try:
        return _value(ast.parse(_TOKEN.sub(respell, text).strip(), mode="eval").body, values)
    except (SyntaxError, ValueError, LookupError, RecursionError):
        return None


def _value(node: ast.expr, values: Values) -> str | None:
    """Every value is a string, as YAML gave it. None stands for an unknown one."""
    match node:
        case ast.Constant(value):
            return str(value)
        case ast.Subscript(ast.Name(), ast.Constant(str(name))):
            is_empty = any(name.startswith(key) for key in values if key.endswith("."))
            return {"true": name, "false": name, "null": ""}.get(
                name, values.get(name, "" if is_empty else None)
            )
        case ast.UnaryOp(ast.Invert(), operand):
            truth = _truth(_value(operand, values))
            return None if truth is None else _spelled(not truth)
        case ast.BoolOp(operator, operands):
            found = [_value(each, values) for each in operands]
            deciding = [each for each in found if _truth(each) is isinstance(operator, ast.Or)]
            return deciding[0] if deciding else None if None in found else found[-1]
        case ast.Compare(left, [ast.Eq() | ast.NotEq() as operator], [right]):
            one, other = _value(left, values), _value(right, values)
            if one is not None and other is not None:
                return _spelled((one.lower() == other.lower()) is isinstance(operator, ast.Eq))
        case ast.Call(ast.Subscript(_, ast.Constant(str(name))), arguments):
            given = [_value(each, values) for each in arguments]
            return None if None in given else _called(name.lower(), [each or "" for each in given])
    return None


def _called(name: str, given: list[str]) -> str | None:
    if name == "format":
        return re.sub(r"\{(\d)\}", lambda found: given[int(found[1]) + 1], given[0])
    tests = {"contains": str.__contains__, "startswith": str.startswith, "endswith": str.endswith}
    return (
        _spelled(tests[name](given[0].lower(), given[1].lower())) if name in tests else _CONSTANTS.get(name)
    )


def _truth(value: str | None) -> bool | None:
    return None if value is None else value not in ("", "false", "0")


def _spelled(truth: bool) -> str:
    return "true" if truth else "false"
