"""The method as loops over PyTorch and NumPy, one text and one unit at a time.

It shares the parser, the word splitter and Morfessor with unitgloss, and nothing else.
"""

import unicodedata
from functools import cache

import numpy as np
import torch

from unitgloss.concepts.morphemes import load_morphemes
from unitgloss.concepts.parsers import load_parser
from unitgloss.concepts.words import split_sentences


def in_a_run(character):
    unspaced = ("CJK", "HIRAGANA", "KATAKANA", "THAI")
    return character.isalnum() and not unicodedata.name(character).startswith(unspaced)


@cache
def contains(text, concept, kind):
    for start in range(len(text)):
        if text.startswith(concept, start):
            end = start + len(concept)
            continues_left = start > 0 and in_a_run(text[start - 1]) and in_a_run(concept[0])
            continues_right = end < len(text) and in_a_run(text[end]) and in_a_run(concept[-1])
            if kind == "morpheme" or not (continues_left or continues_right):
                return True
    return False


@cache
def pieces(text):
    """The text's words, phrases and morphemes."""
    words, phrases, morphemes = set(), set(), set()
    for sentence in split_sentences(text):
        for word in sentence.words:
            words.add(word.lower())
            morphemes.update(load_morphemes().split(word.lower()))
        for first, end in load_parser("builtin").parse([sentence])[0]:
            phrases.add(text[sentence.spans[first][0] : sentence.spans[end - 1][1]].lower())
    return words, phrases, morphemes


class Naive:
    def __init__(self, module, alphabet, max_length, rows):
        self.module, self.alphabet, self.max_length = module, alphabet, max_length
        self.texts = []
        for row in rows:
            text = " ".join(unicodedata.normalize("NFC", row).split())
            if text and text not in self.texts:
                self.texts.append(text)
        self.seen = [text[:max_length] for text in self.texts]
        self.length = int(np.mean([len(text) for text in self.seen]) + 0.5)
        self.means = cache(self._means)

    def _means(self, text):
        ids = [self.alphabet.index(c) + 2 if c in self.alphabet else 1 for c in text.lower()]
        means = {}
        with torch.no_grad():
            x = self.module.stem(self.module.embedding(torch.tensor([ids])).transpose(1, 2))
            for index, stage in enumerate(self.module.stages):
                x = stage(x)
                means[f"block{index}"] = x[0].double().mean(dim=1).tolist()
                x = self.module.halve(x)
        return means

    def corpus_activations(self, layer, unit):
        return [self.means(text)[layer][unit] for text in self.seen]

    def dead(self, layer, unit):
        values = self.corpus_activations(layer, unit)
        return max(values) - min(values) <= 1e-5 * max(map(abs, values))

    def top_texts(self, layer, unit, k):
        values = self.corpus_activations(layer, unit)
        return sorted(range(len(values)), key=lambda text_id: (-values[text_id], text_id))[:k]

    def candidates(self, top_texts):
        kinds = {}
        for index, kind in ((2, "morpheme"), (1, "phrase"), (0, "word")):
            for text_id in top_texts:
                for concept in pieces(self.seen[text_id])[index]:
                    kinds[concept] = kind
        return kinds

    def replicated(self, concept):
        text = concept
        while len(text) < self.length:
            text += " " + concept
        return text[: self.length]

    def doa(self, layer, unit, concept):
        return self.means(self.replicated(concept))[layer][unit]

    def aligned(self, layer, unit, candidates, m):
        shortest = {}
        for concept in sorted(candidates, key=lambda concept: (len(concept), concept)):
            shortest.setdefault(self.replicated(concept), concept)
        return sorted(shortest.values(), key=lambda c: (-self.doa(layer, unit, c), len(c), c))[:m]

    def selectivity(self, layer, unit, concepts):
        """`concepts` are (string, kind). The corpus is small enough to be its own random sample."""
        values = self.corpus_activations(layer, unit)
        has = [any(contains(text.lower(), *concept) for concept in concepts) for text in self.seen]
        negative = [value for value, found in zip(values, has, strict=True) if not found]
        positives = (
            [self.doa(layer, unit, concept) for concept, _ in concepts],
            [self.means(concept)[layer][unit] for concept, _ in concepts],
            [value for value, found in zip(values, has, strict=True) if found],
            values,
        )
        return tuple(
            (np.mean(positive) - np.mean(negative)) / (max(values) - min(values))
            if positive and negative
            else None
            for positive in positives
        )
