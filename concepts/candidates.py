"""A text's candidates: its words, their morphemes and its phrases."""

from collections.abc import Callable, Iterator, Sequence

from .morphemes import Morphemes
from .parsers import Parser
from .words import Sentence, split_sentences

MORPHEME, WORD, PHRASE = "morpheme", "word", "phrase"


def find_candidates(
    texts: Sequence[str], parser: Parser, morphemes: Morphemes, fold: Callable[[str], str]
) -> list[dict[str, str]]:
    """Each text's candidates and their kinds. `fold` lowers the case if the model ignores it."""
    sentences = [
        (index, piece)
        for index, text in enumerate(texts)
        for sentence in split_sentences(text)
        for piece in _pieces(sentence, parser)
    ]
    found: list[dict[str, str]] = [{} for _ in texts]
    # A string has one kind. Later ones win: a word before a phrase, and that before a morpheme.
    for index, sentence in sentences:
        for word in sentence.words:
            found[index] |= dict.fromkeys(morphemes.split(fold(word)), MORPHEME)
    longer = [(index, sentence) for index, sentence in sentences if len(sentence) > 1]
    parses = parser.parse([sentence for _, sentence in longer])
    for (index, sentence), spans in zip(longer, parses, strict=True):
        found[index] |= {fold(sentence.slice(*span)): PHRASE for span in sorted(spans)}
    for index, sentence in sentences:
        found[index] |= dict.fromkeys(map(fold, sentence.words), WORD)
    return found


def _pieces(sentence: Sentence, parser: Parser) -> Iterator[Sentence]:
    """Split a sentence into pieces that are short enough for the parser."""
    if len(sentence) < 2 or parser.fits(sentence):
        yield sentence
    else:
        for half in sentence.halves():
            yield from _pieces(half, parser)
