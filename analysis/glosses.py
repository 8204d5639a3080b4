"""Reading what `gloss` found, for the terminal and the report alike."""

from typing import NamedTuple

import pyarrow as pa

from ..common import UserError
from .run import Row, Run
from .scripts import script

GLOSS_VERDICTS = ["strong", "partial", "poor", "too rare to test", "dead"]
LEAST_EXPLAINED = 0.5  # of the variance. Below it, a dictionary is probably in the wrong place.


class Fit(NamedTuple):
    """How well a dictionary fits its layer, in words."""

    summary: str
    warning: str = ""


def glossed_layers(run: Run) -> list[str]:
    if not run.done("glosses"):
        return []
    return list(run.sql("SELECT layer FROM _gloss_layers ORDER BY depth")["layer"].to_pylist())


def glosses_by_layer(run: Run) -> pa.Table:
    """Each layer's units by verdict and their mean r, with the twin's if the run has one."""
    rows = run.sql(script("summaries/glosses"))
    twin = "untrained twin"
    return rows.drop_columns(twin) if rows[twin].null_count == len(rows) else rows


def dictionary_fit(run: Run) -> Fit | None:
    """None unless the run's glosses are of a dictionary's features."""
    rows = run.sql("FROM dictionaries").to_pylist() if run.done("glosses") else []
    return describe_dictionary(rows[0]) if rows else None


def describe_dictionary(row: Row) -> Fit:
    """From a row of `dictionaries`."""
    share = row["variance_explained"]
    about = f"{row['layer']} ({row['format']}) has {row['features']:,} features on {row['reads']}"
    if share is None:
        return Fit(f"{about}.", "What it should reconstruct is unknown, so its fit is not checked.")
    if row["format"] == "directions":
        return Fit(f"{about}. They span {share:.1%} of its variance.")
    shown = f"{share:.1%}" if share > 0 else "none"
    return Fit(
        f"{about}, of which {row['firings']:,.1f} fire at a position. They reconstruct {shown} of "
        f"the variance of {row['writes']}, over {row['positions']:,} positions.",
        "That is low. The dictionary may be for another layer, model or normalisation, and then "
        "its glosses mean nothing." * (share < LEAST_EXPLAINED),
    )


def require_swept(run: Run, layer: str, unit: int | None = None) -> None:
    """Refuse a layer or a unit that has no gloss, unless the run's sweep has it."""
    glossed = glossed_layers(run)
    if glossed and not (run.done("top_texts") and layer in run.layer_sizes):
        if layer in glossed:
            raise UserError(f"This run has no unit {unit} of {layer}. Leave out UNIT to list them.")
        known = dict.fromkeys([*glossed, *(run.layer_sizes if run.done("top_texts") else ())])
        raise UserError(f'This run has no layer "{layer}". Its layers are {", ".join(known)}.')
    run.require(layer, unit)
