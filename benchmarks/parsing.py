"""Sentences a second of the built-in parser on one core, for whichever unitgloss is on the path.

python benchmarks/parsing.py texts.json
"""

import json
import sys
import time
from pathlib import Path

from unitgloss.concepts.parsers.builtin import BuiltinParser
from unitgloss.concepts.words import split_sentences

if __name__ == "__main__":
    texts = json.loads(Path(sys.argv[1]).read_text("utf-8"))
    sentences = [sentence for text in texts for sentence in split_sentences(text)]
    sentences = list(filter(BuiltinParser().fits, sentences))  # a job would split the others
    parser = BuiltinParser()  # a new one has met no word
    started = time.perf_counter()
    parser.parse(sentences)
    print(len(sentences) / (time.perf_counter() - started))
