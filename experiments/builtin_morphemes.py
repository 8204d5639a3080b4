"""Train the bundled Morfessor model on WikiExtractor's output.

python -m unitgloss.experiments.builtin_morphemes WIKIPEDIA concepts/data/morphemes/english.txt
"""

import argparse
import re
from collections import Counter
from pathlib import Path

from ..concepts.morphemes import train_morphemes
from ..text.files.lines import read_lines
from ..text.files.paths import find_files


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wikipedia", type=Path)
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()

    counts: Counter[str] = Counter()
    for path in find_files([arguments.wikipedia]):
        for line in read_lines(path):
            if not line.startswith(("<doc ", "</doc>")):
                counts.update(re.findall(r"[^\W\d_]+", line.lower()))
    arguments.out.write_text(train_morphemes(counts), "utf-8")


if __name__ == "__main__":
    main()
