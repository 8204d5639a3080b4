"""All that the cards need, of glosses and of concepts, as the files of data/."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from ..analysis import Run
from ..analysis.glosses import dictionary_fit, glosses_by_layer, require_swept
from . import chunks
from .cards import Cards
from .chunks import File, texts_a_file
from .gloss_cards import GlossCards
from .numbering import Numbering
from .sample import SIMILARITY_TEXTS, Sample


@dataclass(frozen=True)
class Deck:
    """Either kind of card is None if the deck has no unit of that kind."""

    run: Run
    swept: Numbering
    glossed: Numbering
    cards: Cards | None
    glosses: GlossCards | None

    @classmethod
    def of_all(cls, run: Run) -> Self:
        swept, glossed = Numbering.swept(run), Numbering.glossed(run)
        return cls._read(run, swept, glossed, range(len(swept)), range(len(glossed)))

    @classmethod
    def of_unit(cls, run: Run, layer: str, unit: int) -> Self:
        swept, glossed = Numbering.swept(run), Numbering.glossed(run)
        if not glossed.find(layer, unit):
            require_swept(run, layer, unit)
        return cls._read(run, swept, glossed, swept.find(layer, unit), glossed.find(layer, unit))

    @classmethod
    def _read(
        cls, run: Run, swept: Numbering, glossed: Numbering, swept_ids: range, glossed_ids: range
    ) -> Self:
        cards = Cards.read(run, swept_ids) if swept_ids else None
        glosses = GlossCards.read(run, glossed, glossed_ids) if glossed_ids else None
        return cls(run, swept, glossed, cards, glosses)

    def files(self, sample: Sample | None, live: bool = False) -> Iterator[File]:
        swept, glossed = self.swept.to_data(), self.glossed.to_data()
        if self.cards is not None:
            yield from self.cards.files(sample)
            swept |= {
                "textsAFile": texts_a_file(self.cards.texts),
                "sampled": sample and sample.size,
                "compared": sample and min(sample.size, SIMILARITY_TEXTS),
                "shading": self.cards.shading,
            }
        if self.glosses is not None:
            yield from self.glosses.files()
            fit = dictionary_fit(self.run)
            glossed |= {
                "textsAFile": texts_a_file(self.glosses.texts),
                "twin": glosses_by_layer(self.run).to_pydict().get("untrained twin"),
                "dictionary": fit and fit._asdict(),
            }
        about = {"texts": self.run.corpus_size, "unitsAFile": chunks.UNITS_A_FILE, "live": live}
        every = (self.swept | self.glossed).to_data()
        yield "run", about | {"all": every, "swept": swept, "glossed": glossed}
