"""Starting and ending the explorer."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, Unpack

from ...analysis import open_run
from ...common import UserError
from ...common.files import PathLike, files_in
from ...common.option_types import Range, Spelling
from ...common.options import checked
from ...common.progress import note
from ...common.scratch import scratch_folder
from ...common.user_code import Preprocess, load_function
from ...jobs.flags import RunModelFlags
from ...jobs.runs.live_model import open_live
from ...jobs.runs.preprocessing import preprocess_mismatch
from ..deck import Deck
from ..sample import Sample
from ..site import write_site
from .evidence import Judge
from .routes import Live, Request, text


@checked
def explore(
    file: PathLike,
    *,
    port: Annotated[int, Range(0, 65_535), Spelling("PORT")] = 8050,
    preprocess: Preprocess | None = None,
    **options: Unpack[RunModelFlags],
) -> None:
    """Serve a run to a browser on this machine, until interrupted.

    Args:
        file: A run database.
        port: The port on 127.0.0.1. 0 takes any that is free.
        preprocess: The cleaning that the run was made with, for the texts that you type.
    """
    with explorer(file, port=port, preprocess=preprocess, **options) as address:
        print(f"The explorer is at {address} until you press Ctrl-C.", flush=True)
        while True:
            threading.Event().wait(1)  # on Windows, Ctrl-C does not end an endless wait


@contextmanager
def explorer(
    file: PathLike,
    *,
    port: int = 0,
    model: PathLike | None = None,
    preprocess: Preprocess | None = None,
    **backend: Any,
) -> Iterator[str]:
    """Serve from another thread, and yield the address."""
    from .server import listening, serving  # aiohttp takes a fifth of a second to import

    if isinstance(preprocess, str):
        preprocess = load_function(preprocess, "--preprocess")
    with open_run(file) as run, listening(port) as socket:
        if not run.done("top_texts"):
            raise UserError(f"{file} has no swept units to explore. `unitgloss report` shows it.")
        if preprocess is None and run.settings["preprocessed"] == "true":
            raise UserError(f"{file} was made with --preprocess. Give it for typed texts too.")
        if mismatch := preprocess_mismatch(run.settings, preprocess):
            note(f"Warning: {file} {mismatch}, so typed texts are not cleaned as its corpus was.")
        with (
            open_live(run.file, run.settings, model, **backend) as running,
            scratch_folder() as folder,
        ):
            # Warm up now: a large model's graphs take longer to load than a request is allowed.
            [first] = run.sql("SELECT text FROM texts WHERE text_id = 0").to_pylist()
            text(Live(run, running), Request(first))  # it is cleaned already
            sample = Sample.of(run)
            write_site(Deck.of_all(run), sample, folder, live=True)
            live = Live(run, running, preprocess, Judge(run, sample) if sample else None)
            with serving(socket, files_in(folder), live) as address:
                yield address
