"""`unitgloss demo`."""

import math
import shlex
from pathlib import Path

from ..analysis import open_run
from ..common.option_types import Folder
from ..common.options import checked
from ..jobs import explain
from ..report import report
from ..serving.model import BUNDLED
from .terminal.card import card
from .terminal.summary import summary
from .terminal.tables import console, plain

__all__ = ["demo"]

SAMPLE = Path(__file__).parent / "sample"

# In each layer, the unit whose label has the best evidence.
CLEAREST_UNITS = """
    SELECT layer, max_by(unit, auc_low) AS unit
    FROM evidence JOIN layers USING (layer) WHERE verdict = 'supported'
    GROUP BY layer, depth ORDER BY depth
"""


@checked
def demo(out: Folder = "unitgloss-demo", *, overwrite: bool = False) -> Path:
    """Explain the bundled model on the bundled sample, print some cards, and return the run's path.

    Args:
        out: The folder for run.duckdb and its report.
        overwrite: Start afresh, and replace the run there.
    """
    db = Path(out, "run.duckdb")
    explain(BUNDLED / "vdcnn_dbpedia", sorted(SAMPLE.glob("*.csv")), db, overwrite=overwrite)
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
