"""What glossing costs, against a bare forward pass and against a sweep, and how good it is.

python benchmarks/glosses.py --wikipedia wiki_00-09.txt.gz --dbpedia dbpedia14/train.csv.gz
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from timing import in_turns, python_process, seconds
from unitgloss import export_model, open_run
from unitgloss.text.corpus import read_corpus
from unitgloss.text.files.columns import Columns

PARTS = ("transformer", "cnn", "scale")
UNITGLOSS = ("-m", "unitgloss.cli")
CNN, TRANSFORMER = "vdcnn_dbpedia", "distilbert/distilgpt2"
LENGTH, BATCH = 63, 32  # a paragraph's tokens, after the start token; and paragraphs

QUALITY = """
    WITH prefixes AS (
        SELECT layer, unit,
            arg_max(r, rank) FILTER (rank <= 3) AS r3, arg_max(r, rank) FILTER (rank <= 8) AS r8,
            arg_max(average_precision, rank) FILTER (rank <= 3) AS precision3,
            arg_max(average_precision, rank) FILTER (rank <= 8) AS precision8
        FROM gloss_terms GROUP BY ALL
    )
    SELECT layer, count(*) AS live,
        avg(coalesce(r3, 0)) AS r3, avg(coalesce(r8, 0)) AS r8, avg(coalesce(r, 0)) AS r16,
        avg(precision3) AS precision3, avg(precision8) AS precision8,
        avg(average_precision) AS precision16, avg(coalesce(table_r, 0)) AS table_r
    FROM glosses LEFT JOIN prefixes USING (layer, unit)
    WHERE verdict <> 'dead' GROUP BY layer ORDER BY layer
"""


def read_texts(path, format=None):
    rows = read_corpus(path, Columns.from_options(None, None), format)
    return list(dict.fromkeys(row.text for row in rows if row.text))


def paragraphs_of(path, tokenizer, count):
    """The first LENGTH tokens of random paragraphs, from WikiExtractor's output."""
    lines = [x for x in read_texts(path, "text") if len(x) >= 400 and not x.startswith("<")]
    found = []
    for index in np.random.default_rng(0).permutation(len(lines)):
        spans = tokenizer(lines[index], return_offsets_mapping=True).offset_mapping
        if len(spans) > LENGTH:
            text = lines[index][: spans[LENGTH - 1][1]]
            if text == text.strip() and len(tokenizer(text).input_ids) == LENGTH:
                found.append(text)
        if len(found) == count:
            return found
    raise SystemExit(f"{path} has only {len(found):,} long paragraphs.")


def forward_pass(module, ids):
    """Hooks take every block's neurons, and nothing is done with them. Loading is not timed."""
    import torch

    taken = {}
    hooks = [block.mlp.c_proj.register_forward_pre_hook(taken.__setitem__) for block in module.h]

    def run():
        with torch.inference_mode():
            for batch in ids.split(BATCH):
                module(batch, use_cache=False)

    elapsed = seconds(run)
    for hook in hooks:
        hook.remove()
    return {"seconds": elapsed}


def job(command, model, corpus, db, *flags):
    """A whole process, from its imports to its closed database."""
    return python_process(*UNITGLOSS, command, model, corpus, "--db", db, "--overwrite", *flags)


def time_transformer(arguments, folder):
    import torch
    from transformers import AutoModel, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(TRANSFORMER)
    texts = paragraphs_of(arguments.wikipedia, tokenizer, -(-arguments.tokens // LENGTH))
    (corpus := folder / "paragraphs.txt").write_text("\n".join(texts), "utf-8")
    ids = torch.tensor([[tokenizer.bos_token_id, *each] for each in tokenizer(texts).input_ids])
    model = arguments.model or export_model(f"hf:{TRANSFORMER}", folder / "distilgpt2")
    contenders = {
        "forward": partial(forward_pass, AutoModel.from_pretrained(TRANSFORMER).eval(), ids),
        "gloss": partial(job, "gloss", model, corpus, folder / "run.duckdb", "--format=text"),
    }
    report(f"distilgpt2, {len(texts) * LENGTH:,} tokens", in_turns(contenders, arguments.runs))
    report_quality(folder / "run.duckdb")


def time_cnn(arguments, folder):
    limit = [f"--limit={arguments.texts}"] if arguments.texts else []
    contenders = {
        name: partial(job, name, CNN, arguments.dbpedia, folder / f"{name}.duckdb", *limit)
        for name in ("sweep", "gloss")
    }
    report(CNN, in_turns(contenders, arguments.runs))
    report_quality(folder / "gloss.duckdb")


def time_scale(arguments, folder):
    """On the corpus, and on numbered copies of it."""
    texts = read_texts(arguments.dbpedia)[: arguments.texts]

    def run(copies):
        path = folder / f"{copies}.txt"
        path.write_text("".join(f"{n} {text}\n" for n in range(copies) for text in texts), "utf-8")
        return job("gloss", CNN, path, folder / "scale.duckdb", "--format=text")

    contenders = {f"{n * len(texts):,} texts": partial(run, n) for n in (1, arguments.copies)}
    report(CNN, in_turns(contenders, arguments.runs))


def report(title, figures):
    (first, base), (second, ours) = figures.items()
    for key, value in ours.items():
        against = (
            f"; {first} {base[key]:,.0f}; ratio {value / base[key]:.2f}" if key in base else ""
        )
        print(f"{title}, {key}: {second} {value:,.0f}{against}", flush=True)


def report_quality(db):
    with open_run(db) as run:
        for row in run.sql(QUALITY).to_pylist():
            layer, live = row.pop("layer"), row.pop("live")
            print(f"  {layer}, {live:,} live:", ", ".join(f"{n} {x:.3f}" for n, x in row.items()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wikipedia", type=Path, help="for the transformer")
    parser.add_argument("--dbpedia", type=Path, help="for the other parts")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--model", help="distilgpt2's model directory, if it has been exported")
    parser.add_argument("--tokens", type=int, default=250_000, help="of Wikipedia")
    parser.add_argument("--texts", type=int, help="of DBpedia; by default, all")
    parser.add_argument("--copies", type=int, default=10, help="of DBpedia, for scale")
    parser.add_argument("--runs", type=int, default=1)
    parser.add_argument("--out", type=Path, help="a folder in which to keep the runs")
    arguments = parser.parse_args()
    for part in arguments.parts:
        if (
            getattr(arguments, corpus := "wikipedia" if part == "transformer" else "dbpedia")
            is None
        ):
            parser.error(f"The part {part} needs --{corpus}.")
    timers = dict(zip(PARTS, (time_transformer, time_cnn, time_scale), strict=True))
    with tempfile.TemporaryDirectory() as scratch:
        (folder := arguments.out or Path(scratch)).mkdir(exist_ok=True)
        for part in arguments.parts:
            timers[part](arguments, folder)


if __name__ == "__main__":
    main()
