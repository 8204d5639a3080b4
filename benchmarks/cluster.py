"""The sweep on Triton and on Ray, against the embedded backend.

python benchmarks/cluster.py ag_news/train.csv.gz

It times the sweep stage as the run records it, which leaves out starting Triton and Ray.
Ray's workers load the model in their first task, and that is counted.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

from timing import in_turns, seconds
from unitgloss.analysis import open_run
from unitgloss.common.threads import cores
from unitgloss.jobs import sweep
from unitgloss.serving.model import load_model
from unitgloss.serving.triton.server import running_server

MODEL = "vdcnn_dbpedia"
PORTS = {"grpc": 18001, "http": 18000, "metrics": 18002}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()

    with (
        tempfile.TemporaryDirectory() as folder,
        running_server([load_model(MODEL)], "127.0.0.1", PORTS) as server,
    ):

        def run(**options):
            db = Path(folder, "run.duckdb")
            seconds(sweep, MODEL, arguments.corpus, db, overwrite=True, **options)
            with open_run(db) as finished:
                [figures] = finished.sql("""
                    SELECT count(DISTINCT text_id) AS texts, count(*) AS values,
                        avg(activation) AS mean
                    FROM activations
                """).to_pylist()
                figures["rate"] = figures["texts"] / float(finished.settings["stage.sweep.seconds"])
            return figures

        ways = {
            "embedded": run,
            "Triton": partial(run, triton=server.address),
            "Ray": partial(run, ray="local"),
        }
        results = in_turns(ways, arguments.runs)

    embedded = results["embedded"]
    print(
        f"{MODEL}, {embedded['texts']:,} texts, {cores()} cores, median of {arguments.runs} turns"
    )
    for name, figures in results.items():
        assert figures["values"] == embedded["values"]
        assert abs(figures["mean"] - embedded["mean"]) < 1e-6
        print(
            f"{name}: {figures['rate']:,.0f} texts a second, "
            f"ratio {figures['rate'] / embedded['rate']:.2f}"
        )


if __name__ == "__main__":
    main()
