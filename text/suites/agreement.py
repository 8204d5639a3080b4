"""The seven number agreement tasks of Lakretz et al. (2019), from word lists of our own."""

from collections.abc import Iterator
from itertools import product
from math import prod

import numpy as np

from .inflection import other_form
from .item import LETTERS, PLURAL, SINGULAR, Item, attractors_of

NAME = "agreement"

# Common words, so that a small vocabulary has them. Each noun's plural ends in s.
WORDS = {
    "subject": "actor artist doctor editor engineer governor historian judge king leader officer "
    "pilot player priest scientist singer soldier student worker writer",
    "verb": "become believe bring continue describe explain find give make meet receive speak "
    "take tell write",
    "noun": "bridge castle garden house river school ship station tower village",
    "name": "Anne Charles David Elizabeth George Henry James Maria Peter Richard",
    "preposition": "behind beside near opposite outside",
    "often": "also never often rarely sometimes usually",
    "how": "clearly directly easily freely quickly slowly",
}
TASKS = {  # the words between the subject and the verb, and the items of each condition
    "Simple": ("", 300),
    "Adv": ("often", 900),
    "2Adv": ("often how", 900),
    "CoAdv": ("how and how", 600),
    "namePP": ("preposition name", 900),
    "nounPP": ("preposition the noun", 600),
    "nounPPAdv": ("preposition the noun often", 600),
}


def agreement_items(seed: int) -> Iterator[Item]:
    """Generate the tasks' items. A task's conditions differ only in grammatical number."""
    rng = np.random.default_rng(seed)
    for task, (between, count) in TASKS.items():
        slots = ["The", "subject", *between.split(), "verb"]
        sentences = _draw(slots, count, rng)
        nouns = [index for index, slot in enumerate(slots) if slot in ("subject", "noun")]
        for numbers in product((SINGULAR, PLURAL), repeat=len(nouns)):
            condition = "".join(LETTERS[each] for each in numbers) + "S" * ("name" in slots)
            plurals = {index for index, each in zip(nouns, numbers, strict=True) if each == PLURAL}
            for *words, verb in sentences:
                prefix = " ".join(word + "s" * (i in plurals) for i, word in enumerate(words))
                forms = [verb, other_form(verb, PLURAL)]
                good, bad = forms if numbers[0] == PLURAL else forms[::-1]
                yield Item.pair(
                    *("generated", task, condition, prefix, good, bad),
                    attractors=attractors_of(condition),
                    number=numbers[0],
                    subject=1,
                    source=NAME,
                )


def _draw(slots: list[str], count: int, rng: np.random.Generator) -> list[list[str]]:
    """Draw distinct sentences, none of which repeats a word."""
    choices = [WORDS.get(slot, slot).split() for slot in slots]
    sizes = [len(words) for words in choices]
    drawn = rng.choice(prod(sizes), min(2 * count, prod(sizes)), replace=False)
    picks = zip(choices, np.unravel_index(drawn, sizes), strict=True)
    sentences = np.stack([np.take(words, chosen) for words, chosen in picks], axis=1).tolist()
    return [words for words in sentences if len(set(words)) == len(words)][:count]
