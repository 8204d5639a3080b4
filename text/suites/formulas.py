"""SyntaxGym's formulas, such as `(2;%good%) < (2;%bad%)`. They are parsed, and never run as code.

From the loosest to the tightest: `|`, `&`, the comparisons `<`, `>` and `=`, then `+` and `-`.
Round and square brackets group alike.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from ...common import UserError
from ...common.limits import DEEPEST_NESTING

MOST_TOKENS = 2 * DEEPEST_NESTING  # a long sum makes as deep a tree as nested brackets do
CLOSERS = {"(": ")", "[": "]"}

_TOKEN = re.compile(r"\(\s*(\d{1,6}|\*)\s*;\s*%([^%]+)%\s*\)|(\d+\.?\d*|\.\d+)|\S", re.ASCII)


class Region(NamedTuple):
    variant: str
    number: int | None  # from 1. None is the whole sentence.


class Operator(NamedTuple):
    precedence: int
    takes: type
    gives: type
    apply: Callable[[Any, Any], Any]
    margin: Callable[[Any, Any], Any]  # the same, with how far a comparison holds as its value


_is_close = partial(np.isclose, rtol=1e-5, atol=1e-3)  # as SyntaxGym does

OPERATORS = {
    "|": Operator(1, bool, bool, np.logical_or, np.maximum),
    "&": Operator(2, bool, bool, np.logical_and, np.minimum),
    "<": Operator(3, float, bool, np.less, lambda left, right: right - left),
    ">": Operator(3, float, bool, np.greater, np.subtract),
    "=": Operator(3, float, bool, _is_close, lambda left, right: -abs(left - right)),
    "+": Operator(4, float, float, np.add, np.add),
    "-": Operator(4, float, float, np.subtract, np.subtract),
}


@dataclass(frozen=True)
class Formula:
    operator: Operator
    left: "Term"
    right: "Term"

    @property
    def regions(self) -> set[Region]:
        """The regions that the formula refers to."""
        terms = (self.left, self.right)
        own = {term for term in terms if isinstance(term, Region)}
        return own.union(*(term.regions for term in terms if isinstance(term, Formula)))

    def evaluate(self, surprisals: Mapping[Region, Any], margin: bool = False) -> Any:
        """The formula's value, from each region's surprisal: a number, or an array over items.

        Its `margin` is by how many bits it holds, and is negative if it does not.
        """

        def value(term: Term) -> Any:
            if isinstance(term, Formula):
                return term.evaluate(surprisals, margin)
            return surprisals[term] if isinstance(term, Region) else term

        apply = self.operator.margin if margin else self.operator.apply
        return apply(value(self.left), value(self.right))


Term = Formula | Region | float


@lru_cache(256)
def parse_formula(text: str) -> Formula:
    tokens = list(_TOKEN.finditer(text))[::-1]

    def refusal(cause: str) -> UserError:
        return UserError(f'the formula "{text:.200}" {cause}.')

    def ahead() -> str:
        return tokens[-1][0] if tokens else ""

    def unexpected() -> UserError:
        if not tokens:
            return refusal("ends too early")
        return refusal(f'has an unexpected "{ahead()}" at character {tokens[-1].start() + 1}')

    def operand() -> Term:
        if ahead() in CLOSERS:
            closer, inner = CLOSERS[tokens.pop()[0]], expression(0)
            if ahead() != closer:
                raise unexpected()
            tokens.pop()
            return inner
        if negative := ahead() == "-":
            tokens.pop()
        number, variant, literal = tokens[-1].groups() if tokens else (None, None, None)
        if literal is None and (variant is None or negative):
            raise unexpected()
        tokens.pop()
        if variant is not None:
            return Region(variant, None if number == "*" else int(number or 0))
        return -float(literal or 0) if negative else float(literal or 0)

    def expression(looser: int) -> Term:
        left = operand()
        while (operator := OPERATORS.get(ahead())) and operator.precedence > looser:
            symbol, right = tokens.pop()[0], expression(operator.precedence)
            if {_kind(left), _kind(right)} != {operator.takes}:
                wanted = "comparisons" if operator.takes is bool else "numbers"
                raise refusal(f'needs {wanted} on both sides of "{symbol}"')
            left = Formula(operator, left, right)
        return left

    if len(tokens) > MOST_TOKENS:
        raise refusal(f"has over {MOST_TOKENS} terms, signs and brackets")
    formula = expression(0)
    if tokens:
        raise unexpected()
    if not isinstance(formula, Formula) or _kind(formula) is not bool or not formula.regions:
        raise refusal("compares no region")
    return formula


def _kind(term: Term) -> type:
    return term.operator.gives if isinstance(term, Formula) else float
