"""Train a small top-k autoencoder on a block of distilgpt2, with sparsify's model and loss.

    pip install eai-sparsify
    python benchmarks/autoencoder.py wikitext/wikitext-103.train.head.txt.gz --out DIR

The block's outputs are computed once and kept in memory, so a CPU needs only minutes.
DIR/trained and DIR/random, which is the same before its first step, are for `gloss --dictionary`.
"""

import argparse
import gzip
import time
from pathlib import Path

import torch
from sparsify import SparseCoder, SparseCoderConfig
from transformers import AutoModel, AutoTokenizer

MODEL = "distilbert/distilgpt2"
LONGEST = 128  # tokens of a line
BATCH = 1024  # tokens


@torch.no_grad()
def block_outputs(corpus, block, tokens):
    """Each line follows the start token, as in `gloss`, and that token's own output is dropped."""
    tokenizer, model = AutoTokenizer.from_pretrained(MODEL), AutoModel.from_pretrained(MODEL)
    model.h, model.ln_f = model.h[: block + 1], torch.nn.Identity()
    outputs, count = [], 0
    with gzip.open(corpus, "rt", encoding="utf-8") as lines:
        for line in filter(None, map(str.strip, lines)):
            ids = [tokenizer.bos_token_id, *tokenizer(line)["input_ids"][:LONGEST]]
            outputs.append(model(torch.tensor([ids]), use_cache=False).last_hidden_state[0, 1:])
            if (count := count + len(outputs[-1])) >= tokens:
                break
    return torch.cat(outputs)


def train(coder, inputs, epochs):
    batches = [rows for _ in range(epochs) for rows in torch.randperm(len(inputs)).split(BATCH)]
    optimizer = torch.optim.Adam(coder.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, 2e-3, total_steps=len(batches), pct_start=0.1, cycle_momentum=False
    )
    for step, rows in enumerate(batches):
        coder.set_decoder_norm_to_unit_norm()
        loss = coder(inputs[rows]).fvu
        loss.backward()
        coder.remove_gradient_parallel_to_decoder_directions()
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
        if step % 50 == 0:
            print(f"step {step} of {len(batches)}: {loss:.3f} of the variance is left", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpus", type=Path, help="a gzipped file with a text on each line")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--block", type=int, default=1)
    parser.add_argument("--features", type=int, default=3072)
    parser.add_argument("--tokens", type=int, default=250_000)
    parser.add_argument("--epochs", type=int, default=3)
    options = parser.parse_args()

    torch.manual_seed(0)
    inputs = block_outputs(options.corpus, options.block, options.tokens)
    coder = SparseCoder(inputs.shape[1], SparseCoderConfig(num_latents=options.features, k=32))
    coder.b_dec.data = inputs.mean(0)
    coder.save_to_disk(options.out / "random" / f"h.{options.block}")
    train(coder, inputs, options.epochs)
    coder.save_to_disk(options.out / "trained" / f"h.{options.block}")
    print(f"{len(inputs):,} tokens, {time.process_time():.0f} s of CPU time")


if __name__ == "__main__":
    main()
