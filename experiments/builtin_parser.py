"""Train a large parser, distil the built-in one from it, and score both. The same command resumes.

python -m unitgloss.experiments.builtin_parser TREEBANK WIKIPEDIA checkpoints concepts/data/parser
"""

import argparse
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

from ..concepts.parsers import Parser
from ..concepts.parsers.builtin import AS_IN_TRAINING, BuiltinParser
from ..concepts.words import Sentence, split_sentences
from ..export.sources.pytorch.parser import export_parser
from ..models.parser.distillation import distil_parser
from ..models.parser.training import train_parser
from ..models.parser.treebank import Example, read_treebank, unlabelled_f1
from .wikipedia import paragraphs_in

TEACHER, TEACHER_EPOCHS = "google-bert/bert-base-uncased", 4
STUDENT, STUDENT_EPOCHS = "sentence-transformers/all-MiniLM-L6-v2", 10
LONGEST_SENTENCE = 500  # characters, so that its subwords fit an encoder


def sentence_of(words: Sequence[str]) -> Sentence:
    starts = accumulate((len(word) + 1 for word in words), initial=0)
    spans = [(start, start + len(word)) for word, start in zip(words, starts, strict=False)]
    return Sentence(" ".join(words), spans)


def score(parser: Parser, examples: Sequence[Example]) -> float:
    """Unlabelled F1 on the treebank's own words."""
    return unlabelled_f1(examples, parser.parse([sentence_of(each.words) for each in examples]))


def sentences_in(wikipedia: Path) -> list[list[str]]:
    """The words of each sentence, with quotes and dashes as in the treebanks."""
    paragraphs = (each.translate(AS_IN_TRAINING) for each in paragraphs_in(wikipedia))
    sentences = (each.words for paragraph in paragraphs for each in split_sentences(paragraph))
    return [
        words
        for words in sentences
        if len(text := "".join(words)) <= LONGEST_SENTENCE and text.isprintable()
    ]


def main() -> None:
    command = argparse.ArgumentParser(description=__doc__)
    for name in ("treebank", "wikipedia", "checkpoints", "out"):
        command.add_argument(name, type=Path)
    command.add_argument("--bfloat16", action="store_true", help="if the processor has it")
    arguments = command.parse_args()

    def trees(*names: str) -> list[Example]:
        return read_treebank(*(arguments.treebank / f"{name}.ptb.gz" for name in names))

    train, dev = trees("masc.train", "gum-by.train"), trees("masc.dev", "gum-by.dev")
    masc = trees("masc.test")
    scored_on = {
        "development": dev,
        "masc.test, first 200": masc[:200],
        "masc.test": masc,
        "gum-by.test": trees("gum-by.test"),
    }

    def print_scores(role: str, parser: Parser) -> None:
        for name, some in scored_on.items():
            print(f"{role}, {name}: {score(parser, some):.1%}", flush=True)

    folder = arguments.checkpoints / "teacher"
    trained, _ = train_parser(
        train,
        trees("craft.train"),
        dev,
        encoder=TEACHER,
        directory=folder,
        epochs=TEACHER_EPOCHS,
        bfloat16=arguments.bfloat16,
    )
    export_parser(trained, folder)
    print_scores("teacher", teacher := BuiltinParser(folder))
    trained, _ = distil_parser(
        lambda words: teacher.chart(sentence_of(words)),
        [example.words for example in train],
        sentences_in(arguments.wikipedia),
        dev,
        encoder=STUDENT,
        directory=arguments.checkpoints / f"student-of-{teacher.hash[:8]}",
        epochs=STUDENT_EPOCHS,
        bfloat16=arguments.bfloat16,
    )
    export_parser(trained, arguments.out)
    print_scores("student", BuiltinParser(arguments.out))


if __name__ == "__main__":
    main()
