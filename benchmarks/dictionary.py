"""Glossing a large sparse dictionary, against the model and the encoder alone.

    python benchmarks/dictionary.py MODEL CORPUS [--features 100000] [--tokens 100000]

MODEL is an exported language model, such as distilgpt2. The dictionary is a random top-k one, whose
features are scaled to fire about equally often. That is the dearest case: nearly all get a gloss.
Each contender is a process of its own, and both read the same texts.
"""

import argparse
import json
import resource
import tempfile
from pathlib import Path

import duckdb
import numpy as np
from safetensors.numpy import save_file

from timing import python_process
from unitgloss.common.threads import map_ahead
from unitgloss.glosses.features import feature_firings
from unitgloss.glosses.sparse.shard import SITES_IN_A_CHUNK
from unitgloss.glosses.statistics import runs_of
from unitgloss.glosses.values import Units, site_reader, site_values
from unitgloss.serving.backend import BackendOptions
from unitgloss.serving.dictionaries.layer import feature_layer
from unitgloss.serving.inference import open_inference
from unitgloss.serving.model import load_model
from unitgloss.text.corpus import read_corpus
from unitgloss.text.files.columns import Columns

CHOSEN = """
    SELECT text FROM _gloss_texts JOIN _texts USING (text_id) WHERE sites > 0
    QUALIFY sum(sites) OVER (ORDER BY _gloss_texts.key, text_id) <= ? ORDER BY position
"""
PROMOTING = "SELECT value::DOUBLE FROM run WHERE key = 'stage.promoted_tokens.seconds'"


def write_dictionary(folder, options):
    model = load_model(options.model)
    layers = model.select_layers([f"residual{options.block}"])
    texts = [row.text for row in read_corpus(options.corpus, Columns(), limit=60) if row.text]
    with open_inference(model, layers, BackendOptions()) as inference:
        units = Units(layers, frozenset([layers[0].name]))
        x = site_values(inference, texts, site_reader(model).read(texts), 0, units)
    variances, axes = np.linalg.eigh(np.cov(x.T))
    whitening = np.float32(axes / np.sqrt(variances + 0.1 * variances.mean()))
    directions = np.random.default_rng(0).standard_normal((options.features, len(axes)), np.float32)
    tensors = {
        "encoder.weight": directions @ whitening.T,
        "encoder.bias": np.zeros(options.features, np.float32),
        "W_dec": directions,
        "b_dec": x.mean(axis=0),
    }
    folder.mkdir()
    save_file(tensors, folder / "sae.safetensors")
    (folder / "cfg.json").write_text(json.dumps({"k": options.k}))


def encode_alone(options):
    """Every firing is computed and dropped."""
    model, texts = load_model(options.model), json.loads(options.corpus.read_text())
    layer, sites = feature_layer(model, options.alone, None), site_reader(model).read(texts)
    with open_inference(model, layer.computed_from, BackendOptions()) as inference:

        def count(run):
            return feature_firings(inference, texts[run], sites, run.start, layer).nnz

        runs = runs_of(sites, SITES_IN_A_CHUNK)
        print(sum(map_ahead(count, runs, inference.backend.concurrency)))


def measure(*arguments):
    def cpu():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before = cpu()
    return python_process(*map(str, arguments)) | {"cpu": cpu() - before}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model")
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--features", type=int, default=100_000)
    parser.add_argument("--tokens", type=int, default=100_000)
    parser.add_argument("--k", type=int, default=32)
    parser.add_argument("--block", type=int, default=1, help="whose output the dictionary reads")
    parser.add_argument("--alone", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.alone:
        return encode_alone(options)

    with tempfile.TemporaryDirectory() as scratch:
        dictionary, db = Path(scratch, f"layers.{options.block}"), Path(scratch, "run.duckdb")
        write_dictionary(dictionary, options)
        command = "gloss", options.model, options.corpus, "--db", db, "--sites", options.tokens
        glossed = measure("-m", "unitgloss.cli", *command, "--dictionary", dictionary)
        with duckdb.connect(db, read_only=True) as run:
            texts = [text for (text,) in run.execute(CHOSEN, [options.tokens]).fetchall()]
            [counts] = run.sql("SELECT count(*), count(gloss), count(r) FROM glosses").fetchall()
            [(promoting,)] = run.execute(PROMOTING).fetchall()
        (chosen := Path(scratch, "texts.json")).write_text(json.dumps(texts))
        alone = measure(__file__, options.model, chosen, "--alone", dictionary)
        print("{:,} features: {:,} have a gloss, and {:,} an r.".format(*counts))
        print(f"The run takes {db.stat().st_size / 1e6:,.0f} MB.\n")
    print("| | seconds | CPU seconds | peak MB |\n|---|---|---|---|")
    for name, found in (("model and encoder", alone), ("gloss", glossed)):
        print(
            f"| {name} | {found['seconds']:.0f} | {found['cpu']:.0f} | {found['megabytes']:,.0f} |"
        )
    ratios = (glossed[key] / alone[key] for key in ("seconds", "cpu"))
    print("| ratio | {:.2f} | {:.2f} | |".format(*ratios))
    ratio = (glossed["seconds"] - promoting) / alone["seconds"]
    print(
        f"\nPromoted tokens take {promoting:.0f} s of that. Without them the ratio is {ratio:.2f}."
    )
    return None


if __name__ == "__main__":
    main()
