"""Splitting a text into sentences and words that keep their character offsets."""

from dataclasses import dataclass
from itertools import pairwise

import regex

Span = tuple[int, int]  # start, and one past the end

# A letter, digit or accent that continues a word. Scripts that are written without spaces have
# none: each of their characters is a word, and n-grams join them.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
WORD_CHARACTER = rf"[[\p{{L}}\p{{N}}\p{{M}}]--[{UNSPACED}]]"

_ABBREVIATIONS = (
    "mr|mrs|ms|dr|prof|rev|hon|gen|col|lt|sgt|capt|gov|sen|rep|jr|sr|st|mt|ft|inc|ltd|co|corp|bros"
    "|vs|etc|approx|ca|cf|vol|jan|feb|apr|aug|sept?|oct|nov|dec"
)
# Close to the conventions of the treebanks that the parser was trained on.
_WORD = regex.compile(
    r"""
      (?:\p{L}\.){2,} (?!W)                         # U.S.
    | (?i:ABBREVIATIONS)\. (?!W) | (?i:no)\.(?=\ \d)
    | (?<!\S) \p{Lu}\. (?=\ )                       # an initial
    | \d+ (?:[.,:]\d+)+ (?!W)                       # 1,014.5
    | W*? (?i:n['’]t) (?!W)                         # whole, as no text would contain "n't"
    | (?<=W) (?i: ['’](?:s|d|m|re|ve|ll) ) (?!W)
    | W+
    | \.{2,} | -{2,} | `` | ''
    | \S [\p{M}\p{Emoji_Modifier}]* (?: \u200d\S [\p{M}\p{Emoji_Modifier}]* )*
    """.replace("ABBREVIATIONS", _ABBREVIATIONS).replace("W", WORD_CHARACTER),
    regex.VERBOSE | regex.VERSION1,
)
_STOPS = {".", "!", "?", "...", "…", "؟", "।"}
_UNSPACED_STOPS = {"。", "！", "？"}
_CLOSERS = {")", "]", '"', "'", "''", "”", "’", "»", "」"}
_PAUSES = {";", ":", ",", "--", "–", "—"}


@dataclass(frozen=True)
class Sentence:
    text: str  # the whole text, of which the sentence is a part
    spans: list[Span]  # of its words

    def __len__(self) -> int:
        return len(self.spans)

    @property
    def words(self) -> list[str]:
        return [self.text[start:end] for start, end in self.spans]

    @property
    def space_after(self) -> list[bool]:
        return [left[1] < right[0] for left, right in pairwise(self.spans)] + [False]

    def slice(self, first: int, end: int) -> str:
        """The text from word `first` up to, but not including, word `end`."""
        return self.text[self.spans[first][0] : self.spans[end - 1][1]]

    def halves(self) -> tuple["Sentence", "Sentence"]:
        """Split after the pause nearest the middle, or at the middle if none is near."""
        words, middle = self.words, len(self) // 2
        near = range(middle - middle // 2, middle + middle // 2)
        pauses = [index for index in near if words[index - 1] in _PAUSES]
        cut = min(pauses, key=lambda index: abs(index - middle), default=middle)
        return Sentence(self.text, self.spans[:cut]), Sentence(self.text, self.spans[cut:])


def split_sentences(text: str) -> list[Sentence]:
    """Split a text into sentences. Every character but white space is in exactly one word."""
    cased = text != text.lower()
    sentences: list[list[Span]] = []
    stop, previous_end = None, 0  # the mark that may have ended a sentence
    for match in _WORD.finditer(text):
        word, spaced = match.group(), match.start() > previous_end
        trails = not spaced and word in _CLOSERS
        if stop in _UNSPACED_STOPS:
            starts = not trails
        else:
            starts = stop is not None and spaced and not (cased and word[0].islower())
        if word in _STOPS or word in _UNSPACED_STOPS:
            starts, stop = False, word
        elif not trails:
            stop = None
        if starts or not sentences:
            sentences.append([])
        sentences[-1].append(match.span())
        previous_end = match.end()
    return [Sentence(text, spans) for spans in sentences]
