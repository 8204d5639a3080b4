"""`unitgloss demo`."""

import math
import shlex
from pathlib import Path

from ..analysis import open_run
from ..common.option_types import Folder
from ..common.options import checked
from ..jobs import explain, gloss
from ..report import report
from ..serving.model import BUNDLED
from .terminal.summary import card, summary
from .terminal.tables import console, plain

__all__ = ["demo"]

SAMPLE = Path(__file__).parent / "sample"

# In each layer, the unit with the best gloss of those whose concepts are supported too.
CLEAREST_UNITS = """
    SELECT layer, max_by(unit, r_low) AS unit
    FROM glosses JOIN evidence USING (layer, unit) JOIN layers USING (layer)
    WHERE evidence.verdict = 'supported' AND glosses.verdict <> 'too rare to test'
    GROUP BY layer, depth ORDER BY depth
"""


@checked
def demo(out: Folder = "unitgloss-demo", *, overwrite: bool = False) -> Path:
    """Explain and gloss the bundled model on its sample, print some cards, and return the run.

    Args:
        out: The folder for run.duckdb and its report.
        overwrite: Start afresh, and replace the run there.
    """
    db = Path(out, "run.duckdb")
    job = BUNDLED / "vdcnn_dbpedia", sorted(SAMPLE.glob("*.csv")), db
    explain(*job, overwrite=overwrite)
    gloss(*job)
    page = report(db, Path(out, "report"), shading=math.inf)
    with open_run(db) as run:
        console().print(*summary(run), sep="\n")
        for row in run.sql(CLEAREST_UNITS).to_pylist():
            console().print("", *card(run, row["layer"], row["unit"], texts=3), sep="\n")
    closing = (
        "\nThe sample's texts are model-written, and their subjects are invented. To see more:\n"
        f"  unitgloss show {shlex.quote(str(db))} block3\n"
        f"  unitgloss explore {shlex.quote(str(db))}\n"
        f"\nThe report is at {page.resolve().as_uri()}"
    )
    console().print(plain(closing), soft_wrap=True)
    return db
