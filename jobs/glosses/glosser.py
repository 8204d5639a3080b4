"""Glossing units: choose the terms, add up the fitting half, select, and judge on the other."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import pyarrow as pa
from scipy import sparse

from ...common.arrays import Floats
from ...common.errors import UserError
from ...common.files import require_room
from ...common.hashes import fingerprint
from ...common.progress import Progress, note
from ...common.threads import cores, map_ahead
from ...glosses.catalogue import choose_terms, commonest_tokens
from ...glosses.classes import find_classes, usage_vectors
from ...glosses.fitting_sums import Scales, token_table
from ...glosses.gram import Gram
from ...glosses.predictions import margins_of, term_bits
from ...glosses.selection import Rules
from ...glosses.sparse import selection as sparse_selection
from ...glosses.statistics import blocks_of
from ...glosses.terms import Terms
from ...glosses.values import Units, site_reader
from ...serving.embeddings import token_embeddings
from ..engine.job import Job
from ..runs.texts import layers_table
from . import tasks
from .annotations import annotated
from .dictionaries import check_dictionary, dictionary_of
from .passes import Half
from .rows import Results
from .totals import Totals

SAMPLED_SITES = 2**18  # of the fitting half, which decide the terms and the classes
UNITS_IN_A_PASS = 20_480  # their sums take about 1.5 GB. More units take more passes.
SPARSE_UNITS_IN_A_PASS = 2**17

Rows = dict[str, pa.Table]  # by table


@dataclass(frozen=True)
class Glosser:
    """What all the units of a job share."""

    job: Job
    fitting: Half
    held_out: Half
    units: Units
    terms: Terms
    dictionary: pa.Table | None  # its row of `dictionaries`

    @classmethod
    def prepare(cls, job: Job) -> Self:
        fitting, held_out = Half.of(job, held_out=False), Half.of(job, held_out=True)
        [facts] = job.executor.map(
            partial(tasks.describe_layers, layers=job.layers), [pa.table({})]
        )
        features = dictionary_of(job.layers)
        dictionary = None if features is None else check_dictionary(job, features, fitting)
        signed = frozenset(facts["layer"].filter(facts["signed"]).to_pylist())
        units = Units(
            job.layers, signed, dictionary is not None and dictionary["sparse"][0].as_py()
        )
        terms = _choose_terms(job, fitting, causal=all(facts["causal"].to_pylist()))
        return cls(job, fitting, held_out, units, terms, dictionary)

    def steps(self, done: int) -> Iterator[Rows]:
        """The rows of each pass after the first `done`, and then those that all passes share."""
        most = SPARSE_UNITS_IN_A_PASS if self.units.sparse else UNITS_IN_A_PASS
        passes = np.array_split(np.arange(len(self.units)), -(-len(self.units) // most))
        for number in range(done, len(passes)):
            if len(passes) > 1:
                note(f"Pass {number + 1} of {len(passes)}, over {len(passes[number]):,} units.")
            yield self._gloss(self.units.take(passes[number]), number)
        if done <= len(passes):
            rows = {"_gloss_layers": layers_table(self.job.layers)}
            yield rows if self.dictionary is None else rows | {"dictionaries": self.dictionary}

    def _gloss(self, units: Units, number: int) -> Rows:
        terms, top_k = self.terms, self.job.parameters["top_k"]
        database = self.job.database
        subject = len(units), database.stages["glosses"].fingerprint, number, terms.hash
        sums = f"The sums of {len(terms):,} terms for {len(units):,} units"
        if not units.sparse:
            require_room(database.path.resolve().parent, 8 * len(terms) * len(units), sums)

        task = partial(tasks.fit, units=units, terms=terms, sites=self.fitting.sites, top_k=top_k)
        fitted = self.fitting.add_up("fit", task, *subject)
        scales = Scales.of(fitted, units.signed)
        rules, tables = self._select(fitted, scales)
        shares = fitted["counts"] / self.fitting.sites
        blocks = map(scales.take, blocks_of(len(units)))
        margins = [margins_of(*each, shares) for each in zip(rules, blocks, strict=True)]
        task = partial(tasks.judge, units=units, terms=terms, margins=margins, top_k=top_k)
        task = partial(task, rules=rules, tables=tables, scales=scales)
        # A job that resumes on another machine may break a tie between two terms the other way.
        chosen = fingerprint(*(each.members.tobytes() for each in rules))
        judged = self.held_out.add_up("judge", task, *subject, chosen)

        if broken := int(fitted["broken"] + judged["broken"]):
            if broken == len(units) * (self.fitting.sites + self.held_out.sites):
                raise UserError("The model gave only NaN or infinity for these units.")
            note(f"Warning: the model gave NaN or infinity {broken:,} times. Those count as 0.")
        results = Results(units, terms, scales, rules, tables, margins, fitted, judged)
        bits = sparse.vstack([term_bits(each, len(terms)) for each in rules], "csr")
        rows = results.rows(top_k, self.job.parameters["seed"])
        return rows | annotated(self.job, results.examples(), terms, bits)

    def _select(self, fitted: Totals, scales: Scales) -> tuple[list[Rules], list[Floats]]:
        """Each block's glosses, and its table of tokens' means."""
        terms, sites, counts = self.terms, self.fitting.sites, fitted["counts"]
        gram = Gram(len(terms.usable))
        for rows in self.fitting.map("terms", partial(tasks.pairs_of_terms, terms=terms), 2):
            gram.add(rows["cell"].to_numpy(), rows["count"].to_numpy())
        selector = sparse_selection.SparseSelector(terms, gram, sites)
        blocks, ranks = blocks_of(len(scales.mean)), self.job.parameters["terms"]

        def select(number: int) -> tuple[Rules, Floats]:
            sums, own = fitted[f"sums.{number}"], scales.take(blocks[number])
            if self.units.sparse:
                rules = selector.select_sparse(sums, own, ranks)
                return rules, sparse_selection.token_table(sums, counts, terms, sites, own.mean)
            rules = selector.select(sums, own.mean, own.variance, ranks)
            return rules, token_table(sums, counts, terms, sites, own.mean)

        found = []
        with Progress("select", "units", len(scales.mean)) as progress:
            for rules, table in map_ahead(select, range(len(blocks)), cores()):
                found.append((rules, table))
                progress.advance(len(rules.members))
        return [rules for rules, _ in found], [table for _, table in found]


def _choose_terms(job: Job, fitting: Half, causal: bool) -> Terms:
    reader = site_reader(job.model)
    sites = reader.read(fitting.sample(SAMPLED_SITES))
    common, seed = list(commonest_tokens(sites)), job.parameters["seed"]
    if reader.spellings and (embeddings := token_embeddings(job.model)) is not None:
        classes = find_classes(reader.spellings, embeddings, common, seed)
    else:
        if reader.spellings:
            note(
                "No table of embeddings was found. Classes of tokens go by their use in the corpus."
            )
        classes = find_classes(common, usage_vectors(sites, common), common, seed)
    return choose_terms(sites, classes, causal, sampled=len(sites) < fitting.sites)
