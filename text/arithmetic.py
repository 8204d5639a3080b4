"""The arithmetic language of Hupkes, Veldhoen and Zuidema (2018), and two ways to evaluate it."""

import random
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

NUMERALS = [str(number) for number in range(-10, 11)]
TOKENS = ["(", ")", "+", "-", *NUMERALS]

TRAINING_LANGUAGES = ("L1", "L2", "L4", "L5", "L7")
TEST_LANGUAGES = (*(f"L{size}" for size in range(1, 10)), "L9L", "L9R")


class Step(NamedTuple):
    """The state of an evaluation strategy after it has read a token."""

    result: int
    mode: int  # 1 to add the next numeral, and -1 to subtract it
    depth: int  # of its stack


def expressions(language: str, count: int, seed: str) -> list[list[str]]:
    """Random expressions of a language.

    Lk has k numerals. LkL branches only to the left, and LkR only to the right.
    """
    [(numerals, branching)] = re.findall(r"L(\d+)([LR]?)", language)
    rng = random.Random(f"{language} {seed}")

    def draw(size: int) -> list[str]:
        if size == 1:
            return [rng.choice(NUMERALS)]
        left = {"L": size - 1, "R": 1}.get(branching) or rng.randrange(1, size)
        return ["(", *draw(left), rng.choice("+-"), *draw(size - left), ")"]

    return [draw(int(numerals)) for _ in range(count)]


def value_of(tokens: Sequence[str]) -> int:
    *_, last = recursive(tokens)
    return last.result


def cumulative(tokens: Sequence[str]) -> Iterator[Step]:
    """Evaluate by adding each numeral to one running total. The stack holds only modes."""
    result, mode, stack = 0, 1, []
    for token in tokens:
        if token == "(":
            stack.append(mode)
        elif token == ")":
            mode = stack.pop()
        elif token == "-":
            mode = -mode
        elif token != "+":
            result += mode * int(token)
        yield Step(result, mode, len(stack))


def recursive(tokens: Sequence[str]) -> Iterator[Step]:
    """Evaluate each bracket separately, while the result so far is kept on the stack."""
    result, mode, stack = 0, 1, []
    for token in tokens:
        if token == "(":
            stack.append((result, mode))
            result, mode = 0, 1
        elif token == ")":
            waiting, mode = stack.pop()
            result = waiting + mode * result
        elif token in ("+", "-"):
            mode = 1 if token == "+" else -1
        else:
            result += mode * int(token)
        yield Step(result, mode, len(stack))


STRATEGIES = {"cumulative": cumulative, "recursive": recursive}
