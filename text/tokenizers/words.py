"""A word list as a tokenizer."""

import json
import unicodedata
from collections.abc import Mapping, Sequence
from numbers import Integral

import regex
import tokenizers
from tokenizers import AddedToken, Regex, models, normalizers, pre_tokenizers

from ...common import UserError
from .characters import PADDING
from .subwords import MARKER, SubwordTokenizer

_WORD = regex.compile(r"\w+|[^\w\s]")
CLITICS = ("n't", "'s", "'re", "'ve", "'ll", "'d", "'m")
_PADDING = regex.compile(r"[<\[_]+pad(ding)?[>\]_]+|(?-i:PAD)", regex.IGNORECASE)
_UNKNOWN = regex.compile(r"[<\[_]+(unk|unknown|oov)[>\]_]+|(?-i:UNK)", regex.IGNORECASE)


def word_tokenizer(words: Mapping[str, int], lowercase: bool = False) -> SubwordTokenizer:
    """Splits at white space and around punctuation, but keeps a listed word such as "don't" whole.

    A listed clitic such as "n't" is split off. A list of single characters is read by character.
    """
    vocabulary = _checked(words)
    padding, unknown = (next(filter(p.fullmatch, vocabulary), None) for p in (_PADDING, _UNKNOWN))
    if unknown is None:
        if PADDING in vocabulary.values():
            raise UserError('The word list has no entry for unknown words. Name one "<unk>".')
        vocabulary[unknown := "<unk>"] = PADDING
    tokenizer = tokenizers.Tokenizer(models.WordLevel(vocabulary, unknown))
    if lowercase:
        tokenizer.normalizer = normalizers.Lowercase()
    if padding is not None:
        tokenizer.enable_padding(pad_id=vocabulary[padding], pad_token=padding)
    ordinary = vocabulary.keys() - {padding, unknown}
    if all(len(word) <= 1 or MARKER.fullmatch(word) for word in ordinary):
        tokenizer.pre_tokenizer = pre_tokenizers.Split("", "isolated")
    else:
        clitics = [clitic for clitic in CLITICS if clitic in vocabulary]
        pattern = Regex(word_pattern(clitics))
        tokenizer.pre_tokenizer = pre_tokenizers.Split(pattern, "removed", invert=True)
        reachable = (word for word in vocabulary if not lowercase or word == word.lower())
        compound = [w for w in reachable if len(_WORD.findall(w)) > 1 and w not in clitics]
        tokenizer.add_tokens([AddedToken(word, single_word=True) for word in compound])
    return SubwordTokenizer(json.loads(tokenizer.to_str()))


def word_pattern(clitics: Sequence[str]) -> str:
    """A regular expression for one word, one punctuation mark or one of the `clitics`."""
    pieces = [r"\w+(?=n't\b)"] * ("n't" in clitics) + [rf"{clitic}\b" for clitic in clitics]
    return "|".join([*pieces, _WORD.pattern])


def _checked(words: Mapping[str, int]) -> dict[str, int]:
    owners: dict[int, str] = {}
    for word, token in words.items():
        if not (isinstance(word, str) and isinstance(token, Integral) and token >= 0):
            raise UserError(f"A word list maps words to ids from 0, not {word!r} to {token!r:.40}.")
        if owners.setdefault(int(token), word) != word:
            raise UserError(f'"{owners[token]}" and "{word}" have the same id. Keep one of them.')
    if not owners:
        raise UserError("The word list is empty.")
    if sum(word.startswith(("##", "Ġ", "▁")) for word in words) > len(words) / 20:
        raise UserError("This vocabulary holds pieces of words. Give its tokenizer.json instead.")
    # Texts are in NFC, where they would never meet a word with a decomposed accent.
    composed = {word: unicodedata.normalize("NFC", word) for word in words}
    return {
        word if composed[word] in words else composed[word]: token for token, word in owners.items()
    }
