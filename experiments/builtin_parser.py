"""Train, export and score the built-in parser. The same command again resumes.

python -m unitgloss.experiments.builtin_parser TREEBANK checkpoints/parser concepts/data/parser
"""

import argparse
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

from ..concepts.parsers import Parser
from ..concepts.parsers.builtin import BuiltinParser
from ..concepts.words import Sentence
from ..export.sources.pytorch.parser import export_parser
from ..models.parser.training import train_parser
from ..models.parser.treebank import Example, read_treebank, unlabelled_f1

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
EPOCHS = 10


def score(parser: Parser, examples: Sequence[Example]) -> float:
    """Unlabelled F1 on the treebank's own words."""
    sentences = []
    for words in (example.words for example in examples):
        starts = accumulate((len(word) + 1 for word in words), initial=0)
        spans = [(start, start + len(word)) for word, start in zip(words, starts, strict=False)]
        sentences.append(Sentence(" ".join(words), spans))
    return unlabelled_f1(examples, parser.parse(sentences))


def main() -> None:
    command = argparse.ArgumentParser(description=__doc__)
    for name in ("treebank", "checkpoint", "out"):
        command.add_argument(name, type=Path)
    arguments = command.parse_args()

    def trees(*names: str) -> list[Example]:
        return read_treebank(*(arguments.treebank / f"{name}.ptb.gz" for name in names))

    trained, _ = train_parser(
        trees("masc.train", "gum-by.train"),
        extra=trees("craft.train"),
        dev=trees("masc.dev", "gum-by.dev"),
        encoder=ENCODER,
        directory=arguments.checkpoint,
        epochs=EPOCHS,
    )
    export_parser(trained, arguments.out)
    parser = BuiltinParser(arguments.out)
    print(f"masc.test, first 200 sentences: {score(parser, trees('masc.test')[:200]):.1%}")
    for name in ("masc.test", "gum-by.test"):
        print(f"{name}: {score(parser, trees(name)):.1%}")


if __name__ == "__main__":
    main()
