"""The options of every job."""

from typing import Annotated

from ..common.files import PathLike
from ..common.option_types import Spelling
from ..common.options import EncodingFlags
from ..serving.flags import BackendFlags
from ..text.flags import CorpusFlags


class JobFlags(BackendFlags, total=False):
    """Where the model runs."""

    ray: Annotated[str | None, Spelling("ADDRESS")]
    """Run on Ray: auto, local or a head's HOST:PORT."""


class CorpusJobFlags(CorpusFlags, JobFlags, total=False):
    """The options of a job that sends a corpus to a model."""


class RunModelFlags(BackendFlags, total=False):
    """Where the model runs."""

    model: Annotated[PathLike | None, Spelling("MODEL")]
    """The run's model directory, if it has moved."""


class RunFlags(JobFlags, RunModelFlags, total=False):
    """The options of a job that adds to a finished run."""


class RunAndFileFlags(RunFlags, EncodingFlags, total=False):
    """The options of a job that adds to a finished run, and may read a text file for it."""
