"""Which concepts get more units, and how concepts relate."""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from matplotlib.figure import Figure

from ..columns import melt, numbers
from ..dendrogram import dendrogram
from ..fonts import CONCEPT
from ..forms import bars, heat_map, lines, scatter
from ..layout import from_zero
from ..section import Section
from ..style import BLUE, GREY


def _against_units(rows: pa.Table, column: str, x: str, log: bool = False) -> Figure:
    """Plot the concepts' unit counts, naming those with the most units and those furthest right."""
    unnamed = np.ones(len(rows), bool)
    unnamed[:10] = unnamed[np.argsort(-numbers(rows, column))[:5]] = False
    names = pc.if_else(unnamed, None, rows["concept"])
    rows = rows.append_column("name", names).rename_columns({column: x})
    r = rows["r"][0].as_py()
    title = f"{len(rows):,} concepts" + ("" if r is None else f", r = {r:.2f}")
    figure = scatter(rows, x, "units", label="name", log=log)
    figure.axes[0].set_title(title)
    return figure


def _coverage(rows: pa.Table) -> Figure:
    names = {"with_vector": "with a vector", "without_vector": "without"}
    rows = melt(rows, "which", "concepts", names)
    return bars(rows, "layer", "concepts", by="which", stacked=True, colours=[BLUE, GREY])


MORE_UNITS = [
    Section(
        name="frequency",
        title="Units against frequency",
        reading="Each point is a concept of the last layer. If common concepts get more units, "
        "the points rise to the right. Pearson's r is of the counts, and not of their logarithms.",
        query=f"SELECT {CONCEPT} AS concept, units, texts, r FROM frequency, frequency_correlation "
        "ORDER BY units DESC, texts DESC, concept",
        draw=partial(_against_units, column="texts", x="texts that contain it", log=True),
    ),
    Section(
        name="loss_effect",
        title="Units against effect on the loss",
        reading="Each point is a concept of the last layer. Further right, the model loses more "
        "when the concept is occluded. If such concepts get more units, Pearson's r is above 0.",
        query=f"SELECT {CONCEPT} AS concept, units, del, r FROM loss_effect, loss_correlation "
        "WHERE del IS NOT NULL ORDER BY units DESC, del DESC, concept",
        draw=partial(_against_units, column="del", x="rise in the corpus's mean loss (DEL)"),
    ),
]

RELATIONS = [
    Section(
        name="clusters",
        title="Clusters of concepts",
        reading="The last layer's commonest concepts, joined by the distance between their word "
        "vectors. The further left two branches meet, the closer their meanings.",
        query=f"SELECT * REPLACE ({CONCEPT} AS concept) FROM clusters",
        draw=dendrogram,
    ),
    Section(
        name="co_occurrence",
        title="Concepts that share units",
        reading="A bright cell is a pair of concepts that many of the last layer's units have "
        "both of. With word vectors the order is that of the clusters, so bright blocks along "
        "the diagonal mean that a unit's concepts are alike in meaning.",
        query=f"""
            WITH places AS (
                SELECT
                    concept, kind, {CONCEPT} AS name,
                    row_number() OVER (ORDER BY place, units DESC, concept, kind) AS position
                FROM co_occurrence LEFT JOIN clusters USING (concept, kind)
                WHERE concept = other_concept AND kind = other_kind
            )
            SELECT
                one.position AS row, one.name AS concept,
                other.position AS "column", other.name AS other_concept,
                if(row = "column", NULL, units) AS "shared units"
            FROM co_occurrence JOIN places AS one USING (concept, kind)
            JOIN places AS other ON other.concept = other_concept AND other.kind = other_kind
            ORDER BY row, "column"
        """,
        draw=partial(
            heat_map, x="column", y="row", value="shared units",
            ticks="other_concept", y_ticks="concept",
        ),
    ),
    Section(
        name="concept_distance",
        title="Distance between a unit's concepts",
        reading="The mean distance between the word vectors of one unit's concepts. A line that "
        "falls means that deeper units gather concepts that are closer in meaning.",
        draw=lambda rows: from_zero(lines(rows, "layer", "distance")),
    ),
    Section(
        name="vector_coverage",
        title="Concepts with a word vector",
        reading="Concepts without a vector are left out of the clusters and distances. The more "
        "grey, the less those charts say of the layer.",
        query="SELECT layer, concepts - without_vector AS with_vector, without_vector "
        "FROM vector_coverage",
        draw=_coverage,
    ),
]  # fmt: skip
