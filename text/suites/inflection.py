"""Turning an English present-tense verb from singular to plural and back, by rule."""

import re

from .item import PLURAL, SINGULAR

NUMBER_OF_TAG = {"VBZ": SINGULAR, "VBP": PLURAL, "NN": SINGULAR, "NNS": PLURAL}

_PLURALS = {"is": "are", "was": "were", "has": "have"} | {
    f"{verb}s": verb for verb in ("ache", "cache", "belie", "die", "lie", "tie", "underlie", "vie")
}
_PLURALS |= {"focuses": "focus", "biases": "bias", "quizzes": "quiz"}
_SINGULARS = {plural: singular for singular, plural in _PLURALS.items()}
_TAKES_ES = r"(ss|sh|ch|x|zz|[^o]o)"


def other_form(verb: str, number: str) -> str:
    """The plural of a singular verb, or the reverse. `number` is the verb's present number."""
    if number == SINGULAR:
        stem = re.sub(rf"{_TAKES_ES}es$|s$", r"\1", re.sub("ies$", "ys", verb))
        return _PLURALS.get(verb, stem)
    stem = re.sub(rf"{_TAKES_ES}$", r"\1e", re.sub("(?<=[^aeiou])y$", "ie", verb))
    return _SINGULARS.get(verb, f"{stem}s")
