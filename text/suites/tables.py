"""Minimal pairs from tables: the published files, and the user's own."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from ...common import UserError
from ..files.cells import plain_label
from ..files.compression import SUFFIX
from ..files.lines import read_lines
from ..normalisation import normalise
from ..sentences import END
from .inflection import NUMBER_OF_TAG, other_form
from .item import LETTERS, PLURAL, SINGULAR, Item, attractors_of, split_pair
from .nonce import NONCE, ORIGINAL

NUMBERS = dict.fromkeys(("singular", "sing", "s"), SINGULAR)
NUMBERS |= dict.fromkeys(("plural", "plur", "p"), PLURAL)

OTHER_NAMES = (  # for the columns good and bad
    ("grammatical", "ungrammatical"),
    ("acceptable", "unacceptable"),
    ("correct", "incorrect"),
    ("correct", "wrong"),
    ("good_sentence", "bad_sentence"),
    ("sen", "wrong_sen"),
)


@dataclass(frozen=True)
class Row:
    source: Path
    line: int
    cells: dict[str, str]
    encoding: str | None

    def __getitem__(self, column: str) -> str:
        if not (text := self.cells.get(column)):
            raise self.refusal(f"{column} is empty")
        return text

    def count(self, column: str) -> int:
        if not (digits := re.fullmatch(r"[0-9]{1,9}", plain_label(self[column]))):
            raise self.refusal(f'{column} is "{self[column]:.40}", and not a whole number')
        return int(digits[0])

    def choice(self, column: str, choices: dict[str, str]) -> str:
        if (text := self[column].lower()) not in choices:
            raise self.refusal(f'{column} is "{text:.40}", and not {" or ".join(choices)}')
        return choices[text]

    def refusal(self, cause: str) -> UserError:
        return UserError(f"{self.source}, line {self.line}: {cause}.")

    def located(self, item: Item) -> Item:
        if item.subject is not None and not 0 <= item.subject < len(item.prefix.split()):
            raise self.refusal(f"the subject, word {item.subject} from 0, is not before the verb")
        return replace(item, source=str(self.source), line=self.line)


Reader = Callable[[Iterator[Row], str], Iterator[Item]]


def usual_names(header: list[str]) -> list[str]:
    """A header's names as the readers know them."""
    names = [re.sub(r"[ -]", "_", cell.lower()) for cell in header]
    pair = next((pair for pair in OTHER_NAMES if set(pair) <= set(names)), ())
    usual = {**dict(zip(pair, ("good", "bad"), strict=False)), "test_case": "condition"}
    return [name if usual.get(name) in names else usual.get(name, name) for name in names]


def own_pairs(rows: Iterator[Row], suite: str) -> Iterator[Item]:
    for row in rows:
        given, texts = row.cells.get, (row["good"], row["bad"])
        prefix, good, bad = (row.cells["prefix"], *texts) if given("prefix") else split_pair(*texts)
        item = Item.pair(
            *("own", given("suite") or suite, given("condition") or "all", prefix, good, bad),
            spaced=not given("prefix"),
            attractors=row.count("attractors") if given("attractors") else None,
            number=row.choice("number", NUMBERS) if given("number") else None,
            subject=row.count("subject") if given("subject") else None,
        )
        yield row.located(item)


def blimp(rows: Iterator[Row], suite: str) -> Iterator[Item]:
    for row in rows:
        names = row.cells.get("uid") or suite, row.cells.get("linguistics_term") or "all"
        texts = split_pair(row["sentence_good"], row["sentence_bad"])
        yield row.located(Item.pair("BLiMP", *names, *texts))


def lakretz(rows: Iterator[Row], suite: str) -> Iterator[Item]:
    for right, wrong in _paired(rows, ("id", "condition")):
        prefix, good, bad = split_pair(right["sentence"], wrong["sentence"])
        numbers = [NUMBERS.get(part) for part in right["condition"].lower().split("_")]
        if not all(numbers):
            raise right.refusal(
                f'"{right["condition"]:.40}" is no condition, as singular_plural is'
            )
        names = sum(word.istitle() for word in prefix.split()[2:])  # the files leave these out
        condition = "".join(LETTERS[each] for each in numbers if each).ljust(1 + names, "S")
        item = Item.pair("Lakretz", suite, condition, prefix, good, bad, number=numbers[0])
        yield right.located(replace(item, attractors=attractors_of(condition), subject=1))


def gulordava(rows: Iterator[Row], suite: str) -> Iterator[Item]:
    """Read Gulordava's items.

    `subject` is the word that sets the verb's number. In a coordination, that is the first verb.
    """
    for right, wrong in _paired(rows, ("pattern", "constr_id", "sent_id", "prefix")):
        condition = right.choice("type", {"original": ORIGINAL, "generated": NONCE})
        length = len(right["prefix"].split())
        item = Item.pair(
            *("Gulordava", suite, condition, right["prefix"], right["form"], wrong["form"]),
            attractors=right.count("n_attr"),
            number=right.choice("correct_number", NUMBERS),
            subject=length - right.count("len_context"),
            rest=_without_end(right["sent"].split()[length + 1 :]),
        )
        yield right.located(item)


def linzen(rows: Iterator[Row], suite: str) -> Iterator[Item]:
    """Read Linzen's items from a .gold file, and their sentences from the .text file beside it."""
    sentences = None
    for row in rows:
        if sentences is None:
            path = row.source.with_name(
                re.sub(rf"\.gold(?=({SUFFIX})?$)", ".text", row.source.name)
            )
            if path == row.source or not path.is_file():
                raise UserError(f"{row.source} needs its sentences: NAME.text beside NAME.gold.")
            sentences = (normalise(x).split() for x in read_lines(path, row.encoding) if x.strip())
        words, verb = next(sentences, []), row.count("verb")
        good, bad = row["good"].lower(), row["bad"].lower()
        if verb >= len(words) or words[verb].lower() != good:
            raise row.refusal(f'word {verb} of its sentence in {path.name} is not "{good}"')
        number = SINGULAR if other_form(bad, PLURAL) == good else PLURAL
        item = Item.pair(
            *("Linzen", suite, LETTERS[number], " ".join(words[:verb]), row["good"], row["bad"]),
            attractors=row.count("attractors"),
            number=number,
            rest=_without_end(words[verb + 1 :]),
        )
        yield row.located(item)


def numpred(rows: Iterator[Row], suite: str) -> Iterator[Item]:
    """Read Linzen's number prediction items. They have no verb, so "is" and "are" are used.

    A file's numeric ending, such as .2, gives its number of attractors.
    """
    name, _, ending = suite.rpartition(".")
    suite, attractors = (name, int(ending)) if name and ending.isdecimal() else (suite, None)
    for row in rows:
        number = row.choice("tag", {tag.lower(): NUMBER_OF_TAG[tag] for tag in ("VBZ", "VBP")})
        forms = ("is", "are") if number == SINGULAR else ("are", "is")
        item = Item.pair("Linzen", suite, LETTERS[number], row["prefix"], *forms, number=number)
        yield row.located(replace(item, attractors=attractors))


def giulianelli(rows: Iterator[Row], suite: str) -> Iterator[Item]:
    for row in rows:
        words, tags, verb = row["sentence"].split(), row["tags"].split(), row.count("verb")
        number = row.choice("number", NUMBERS)
        if len(words) != len(tags):
            raise row.refusal(f"it has {len(words)} words and {len(tags)} tags")
        if verb >= len(words) or NUMBER_OF_TAG.get(tags[verb]) != number:
            raise row.refusal(f"word {verb} from 0 is not tagged as a {number} verb")
        item = Item.pair(
            *("Giulianelli", suite, LETTERS[number], " ".join(words[:verb])),
            *(words[verb], other_form(words[verb], number)),
            attractors=row.count("attractors"),
            number=number,
            subject=row.count("subject"),
            rest=" ".join(words[verb + 1 :]),
            tags=tuple(tags),
        )
        yield row.located(item)


BY_HEADER: list[tuple[set[str], Reader]] = [
    ({"sentence_good", "sentence_bad"}, blimp),
    ({"correct_number", "form", "class", "prefix"}, gulordava),
    ({"good", "bad"}, own_pairs),
]
BY_FIRST_ROW: list[tuple[str, str, Reader]] = [  # its cells between tabs, and names for them
    (r".+\t\w+\t(correct|wrong)\t.+", "sentence condition class id", lakretz),
    (r"\d+\t\S+\t\S+\t\d+", "verb good bad attractors", linzen),
    (r"VB[ZP]\t[^\t]+", "tag prefix", numpred),
    (
        r".+\t.+\t(sing|plur)(\t\d+){4}",
        "sentence tags number subject verb helpful attractors",
        giulianelli,
    ),
]


def _paired(rows: Iterator[Row], key: tuple[str, ...]) -> Iterator[tuple[Row, Row]]:
    """The correct and the wrong row of each item, in whichever order they come."""
    waiting: dict[tuple[str, ...], Row] = {}
    classes = {name: name for name in ("correct", "wrong")}
    for row in rows:
        own, kind = tuple(row[column] for column in key), row.choice("class", classes)
        if (first := waiting.pop(own, None)) is None:
            waiting[own] = row
        elif first.choice("class", classes) == kind:
            raise row.refusal(f"line {first.line} already has this item's {kind} form")
        else:
            yield (row, first) if kind == "correct" else (first, row)
    if waiting:
        raise next(iter(waiting.values())).refusal("no other line has this item's other form")


def _without_end(words: list[str]) -> str:
    return " ".join(word for word in words if word != END)
