"""SyntaxGym's JSON suites."""

import re
from collections.abc import Iterator
from typing import Any

from ...common import UserError
from ..normalisation import normalise
from .formulas import parse_formula
from .item import CLOSING, Item

_SPACE_BEFORE_CLOSING = re.compile(rf" (?=[{''.join(CLOSING)}](?!\w))")


def syntaxgym_items(suite: dict[str, Any], name: str, source: str) -> Iterator[Item]:
    """One Item for each pair of an item and a prediction. `line` holds the item's position."""
    try:
        yield from _items(suite, name, source)
    except KeyError as error:
        raise UserError(f"{source} is not a whole SyntaxGym suite: {error} is missing.") from error
    except (TypeError, ValueError, AttributeError) as error:
        raise UserError(f"{source} is not laid out as a SyntaxGym suite is: {error}.") from error
    except UserError as error:
        raise UserError(f"{source}: {error}") from error


def _items(suite: dict[str, Any], name: str, source: str) -> Iterator[Item]:
    meta = suite.get("meta") or {}
    if (metric := meta.get("metric") or "sum") not in ("sum", ["sum"], "all"):
        raise UserError(f'its metric is "{metric}", and only "sum" is computed.')
    formulas = [each if isinstance(each, str) else each["formula"] for each in suite["predictions"]]
    for place, item in enumerate(suite["items"], 1):
        variants = {each["condition_name"]: _regions(each) for each in item["conditions"]}
        if len(variants) < len(item["conditions"]):
            raise UserError(f"item {place} has two conditions of one name.")
        for index, formula in enumerate(formulas, 1):
            for variant, number in parse_formula(formula).regions:
                if variant not in variants:
                    raise UserError(f'item {place} has no condition "{variant}".')
                if number is not None and not 1 <= number <= len(variants[variant]):
                    raise UserError(f'item {place} has no region {number} in "{variant}".')
            title, condition = str(meta.get("name") or name), f"prediction {index}"
            yield Item("SyntaxGym", title, condition, variants, formula, source=source, line=place)


def _regions(condition: dict[str, Any]) -> tuple[str, ...]:
    texts = {int(each["region_number"]): each["content"] or "" for each in condition["regions"]}
    if sorted(texts) != list(range(1, len(condition["regions"]) + 1)):
        raise UserError(f'the regions of "{condition["condition_name"]}" do not count 1, 2, 3.')
    spaced = (normalise(texts[number]) for number in sorted(texts))
    return tuple(_SPACE_BEFORE_CLOSING.sub("", text) for text in spaced)
