"""Users' rules. Python's parser gives the tree; only the arithmetic listed here is ever carried out."""

import ast
import math
import operator
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import pairwise

from faultgraph.data import closest
from faultgraph.plant.arrays import Array, like, namespace, plain
from faultgraph.plant.mistakes import PlantError
from faultgraph.plant.rules.rule import Rule
from faultgraph.plant.schema import Relation
from faultgraph.plant.signals.dynamics import earlier, lagged, lasting
from faultgraph.plant.signals.signal import Signal, column, constant, presence, total

SHARE, TINY = 0.05, 1e-9
MAX_MINUTES = 1440
OPERATORS: dict[type, Callable] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
}
COMPARISONS: dict[type, Callable] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
FUNCTIONS: dict[tuple[str, int], Callable] = {
    ("abs", 1): abs,
    ("sqrt", 1): lambda x: x.clip(TINY, None) ** 0.5,
    ("exp", 1): lambda x: namespace(x).exp(x),
    ("log", 1): lambda x: namespace(x).log(x.clip(TINY, None)),
    ("min", 2): lambda x, y: namespace(x).minimum(x, y),
    ("max", 2): lambda x, y: namespace(x).maximum(x, y),
}
REMEMBERING: dict[str, Callable] = {"lag": lagged, "delay": earlier}
QUOTED_OR_SIGN = re.compile(r"""("[^"]*"|'[^']*')|(?<![<>=!])=(?!=)|\^""")


def relation_rule(name: str, relation: Relation, columns: Mapping[str, int]) -> Rule:
    """The rule that `relation` states. Its residual is left less right, or for a bound what exceeds it."""
    with _told_at(name, "relation"):
        match _parsed(relation.relation):
            case ast.Compare(first, [sign], [second]) if type(sign) in COMPARISONS.keys() - {ast.NotEq}:
                left, right = _signal(first, columns), _signal(second, columns)
            case _:
                raise ValueError("it needs two sides with one of =, <= or >= between them.")
        residual = left - right
        if not residual.sensors:
            raise ValueError("it names no sensor.")
    if not isinstance(sign, ast.Eq):
        residual = residual.clip(0, None) if isinstance(sign, ast.Lt | ast.LtE) else residual.clip(None, 0)
    residual = Signal(_finite, residual, premises=[("device", part) for part in relation.components])
    if relation.condition or relation.for_min:
        with _told_at(name, "while"):
            tested = _switch(_parsed(relation.condition), columns) if relation.condition else constant(1.0)
        tested = math.prod(
            (presence(columns[one]) for one in sorted(residual.sensors | tested.sensors)), start=tested
        )
        residual = lasting(residual, 60 * relation.for_min).where(lasting(tested, 60 * relation.for_min))
    allowed = (
        constant(relation.tolerance) if relation.tolerance else SHARE / 2 * (abs(left) + abs(right)) + TINY
    )
    since = f", and has been for {relation.for_min:g} min" if relation.for_min else ""
    above, below = (
        f"{ast.unparse(first)} is {{}} {way} {ast.unparse(second)}{since}" for way in ("above", "below")
    )
    return Rule(
        name,
        "relation",
        relation.components,
        relation.unit,
        residual,
        allowed,
        (above, below),
        duration_s=60 * relation.for_min,
    )


@contextmanager
def _told_at(name: str, key: str) -> Iterator[None]:
    try:
        yield
    except (SyntaxError, RecursionError, MemoryError, OverflowError):
        cause = 'this is no arithmetic. Write it like F_in = 2 * "FT-1" + F_b, with odd names in quotes.'
        raise PlantError(("rules", name, key), cause) from None
    except ValueError as error:
        raise PlantError(("rules", name, key), str(error)) from None


def _parsed(text: str) -> ast.expr:
    python = QUOTED_OR_SIGN.sub(lambda found: found[1] or {"=": "==", "^": "**"}[found[0]], text.strip())
    return ast.parse(python, mode="eval").body


def _switch(node: ast.expr, columns: Mapping[str, int]) -> Signal:
    """1 where a condition holds, else 0."""
    match node:
        case ast.BoolOp(joined, parts):
            count = total(_switch(part, columns) for part in parts)
            return count.above(len(parts) - 0.5 if isinstance(joined, ast.And) else 0.5)
        case ast.UnaryOp(ast.Not(), part):
            return 1 - _switch(part, columns)
        case ast.Compare(first, signs, others) if all(type(sign) in COMPARISONS for sign in signs):
            sides = pairwise(_signal(side, columns) for side in (first, *others))
            holds = (
                Signal(_compared, COMPARISONS[type(sign)], *pair)
                for sign, pair in zip(signs, sides, strict=True)
            )
            return total(holds).above(len(signs) - 0.5)
    raise ValueError("it needs a comparison such as pump_speed > 10. Join several with `and` or `or`.")


def _compared(holds: Callable, first: Array, second: Array) -> Array:
    return like(plain(holds(first, second)), first)


def _finite(values: object) -> object:
    """A division by zero breaks no rule: it leaves it without an answer."""
    xp = namespace(values)
    return xp.where(xp.isfinite(values), values, float("nan"))


def _signal(node: ast.expr, columns: Mapping[str, int]) -> Signal:
    match node:
        case ast.Name(sensor) | ast.Constant(str(sensor)):
            if sensor not in columns:
                hint = (
                    closest(sensor, columns)
                    or " List it under `sensors`; put a name with signs or spaces in quotes."
                )
                raise ValueError(f'no sensor is named "{sensor}".{hint}')
            return column(sensor, columns[sensor])
        case ast.Constant(int(number) | float(number)):
            return constant(float(number))
        case ast.UnaryOp(ast.USub(), operand):
            return -_signal(operand, columns)
        case ast.BinOp(left, ast.Pow(), ast.Constant(int(power) | float(power))):
            return Signal(operator.pow, _signal(left, columns), float(power))
        case ast.BinOp(left, sign, right) if type(sign) in OPERATORS:
            return Signal(OPERATORS[type(sign)], _signal(left, columns), _signal(right, columns))
        case ast.Call(ast.Name(function), [value, ast.Constant(int(minutes) | float(minutes))], []) if (
            function in REMEMBERING
        ):
            if not 0 < minutes <= MAX_MINUTES:
                raise ValueError(f"{function} takes more than 0 and at most {MAX_MINUTES} minutes.")
            return REMEMBERING[function](_signal(value, columns), 60.0 * minutes)
        case ast.Call(ast.Name(function), arguments, []) if (function, len(arguments)) in FUNCTIONS:
            return Signal(
                FUNCTIONS[function, len(arguments)], *(_signal(value, columns) for value in arguments)
            )
    raise ValueError(
        f"{ast.unparse(node)} is not allowed. Use sensors, numbers, + - * / ^, abs(x), sqrt(x), exp(x), "
        "log(x), min(x, y), max(x, y), lag(x, minutes) and delay(x, minutes)."
    )
