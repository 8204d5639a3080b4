"""How terms are put into words, and which of them read best."""

from collections.abc import Sequence

from ..common.arrays import Doubles, Integers
from . import terms as relations
from .terms import FIRST, HERE, LAST, NO_TERM, Term, Terms
from .traits import CLASS, CONTAINS, ENDS, EXACT, FORM, PARTS, SHAPE, STARTS, Trait, form_of

HEADLINE = 3  # terms
SHOWN_MEMBERS = 4  # of a class, and of a list in a headline
LIST = "list"

_KINDS = {
    **dict.fromkeys((EXACT, FORM), "token"),
    **dict.fromkeys(PARTS, "part"),
    **dict.fromkeys((relations.AFTER, relations.SECOND_AFTER), "after"),
    **dict.fromkeys((relations.BEFORE, relations.SECOND_BEFORE), "before"),
    **dict.fromkeys((relations.SOON_AFTER, relations.BESIDE, relations.NEAR), "near"),
    **dict.fromkeys((relations.ENDS_PAIR, relations.STARTS_PAIR), "pair"),
    **dict.fromkeys((FIRST, LAST), "position"),
    CLASS: "class",
    SHAPE: "shape",
}

# A term's gain is multiplied by these, so that of two that predict alike the plainer one wins.
_EASE = {
    FORM: 1.0,
    SHAPE: 0.98,
    EXACT: 0.96,
    CLASS: 0.93,
    STARTS: 0.91,
    ENDS: 0.91,
    CONTAINS: 0.85,
    HERE: 1.0,
    FIRST: 1.05,
    LAST: 1.04,
    relations.AFTER: 0.99,
    relations.BEFORE: 0.98,
    relations.SECOND_AFTER: 0.94,
    relations.SECOND_BEFORE: 0.93,
    relations.ENDS_PAIR: 0.95,
    relations.STARTS_PAIR: 0.92,
    relations.BESIDE: 0.93,
    relations.SOON_AFTER: 0.9,
    relations.NEAR: 0.89,
}


def ease_of(term: Term, terms: Terms) -> float:
    """How well a term reads: about 1 for the plainest."""
    if term.relation in (FIRST, LAST):
        return _EASE[term.relation]
    return _EASE[term.relation] * _EASE[terms.traits[term.value][0]]


def name_of(trait: Trait, members: dict[str, int]) -> str:
    """A trait in words. `members` are the spellings that have it, with their numbers of sites."""
    kind, string = trait
    if kind == SHAPE:
        return string
    if kind == EXACT:
        return f"exactly {_quoted(string)}"
    if kind in PARTS:
        return f"{kind} {_quoted(string)}"
    forms: dict[str, str] = {}
    for spelling in sorted(members, key=lambda spelling: -members[spelling]):
        forms.setdefault(form_of(spelling), spelling.strip() or spelling)
    if kind == FORM:
        return _quoted(forms[string])
    shown = [x if any(map(str.isalnum, x)) else _quoted(x) for x in forms.values()]
    return "{" + ", ".join(shown[:SHOWN_MEMBERS] + ["…"] * (len(shown) > SHOWN_MEMBERS)) + "}"


def describe(members: Sequence[int], terms: Terms, short: bool = False) -> tuple[str, str]:
    """The kind and the wording of one term, or of a list of tokens that counts as one."""
    relation, value, second = terms.listed[members[0]]
    if relation in (FIRST, LAST):
        few = f"among the {relation} {value} tokens"
        return _KINDS[relation], f"the {relation} token" if value == 1 else few
    kind, _ = terms.traits[value]
    *others, last = (terms.names[terms.listed[member].value] for member in members)
    if short and len(others) > SHOWN_MEMBERS:
        others, last = others[:SHOWN_MEMBERS], f"{len(members) - SHOWN_MEMBERS} more"
    name = f"{', '.join(others)} or {last}" if others else last
    if relation == HERE:
        return LIST if others else _KINDS[kind], name
    if relation == relations.ENDS_PAIR:
        return _KINDS[relation], f"{terms.names[second]} after {name}"
    if relation == relations.STARTS_PAIR:
        return _KINDS[relation], f"{name} before {terms.names[second]}"
    if kind in PARTS:
        name = f"a word {name}"
    return _KINDS[relation], f"{relation} {name}"


def headline(members: Integers, weights: Doubles, terms: Terms) -> str | None:
    """One unit's first terms in words, each with its sign given those before it.

    A token that only adjusts the weight that it has in a list is not said again.
    """
    shown = [each[each != NO_TERM].tolist() for each in members[:HEADLINE] if each[0] != NO_TERM]
    in_lists = (terms.listed[term] for each in shown if len(each) > 1 for term in each)
    listed = {terms.traits[term.value][1] for term in in_lists if term.relation == HERE}
    words = []
    for each, weight in zip(shown, weights.diagonal(), strict=False):
        kind, string = describe(each, terms, short=True)
        if kind != "token" or form_of(terms.traits[each[0]][1]) not in listed:
            words.append(f"not {string}" if weight < 0 else string)
    return "; ".join(words) or None


def _quoted(string: str) -> str:
    shown = "".join(x if x.isprintable() else ascii(x)[1:-1] for x in string)
    return f"'{shown}'" if '"' in shown else f'"{shown}"'
