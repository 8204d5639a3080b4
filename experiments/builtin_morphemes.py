"""Train the bundled Morfessor model on WikiExtractor's output.

python -m unitgloss.experiments.builtin_morphemes WIKIPEDIA concepts/data/morphemes/english.txt
"""

import argparse
import re
from collections import Counter
from pathlib import Path

from ..concepts.morphemes import train_morphemes
from .wikipedia import paragraphs_in


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wikipedia", type=Path)
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()

    counts: Counter[str] = Counter()
    for paragraph in paragraphs_in(arguments.wikipedia):
        counts.update(re.findall(r"[^\W\d_]+", paragraph.lower()))
    arguments.out.write_text(train_morphemes(counts), "utf-8")


if __name__ == "__main__":
    main()
