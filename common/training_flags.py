"""The options of training. They are here so that `experiments` can have them without PyTorch."""

from typing import Annotated, Literal

from .option_types import INT64, Cap, Default, Range, Share, Spelling
from .options import EncodingFlags, Flags

MOST_EPOCHS = 1e300  # the learning rate's schedule counts its steps in a float

Epochs = Annotated[int, Range(1, MOST_EPOCHS)]
Depth = Annotated[int, Range(1, 10_000)]
Width = Annotated[int, Range(1, 1_000_000)]
Cell = Literal["srn", "gru", "lstm"]
LearningRate = Annotated[float, Range(above=0), Spelling("RATE")]
TrainingSeed = Annotated[int, Range(0, 2**64 - 1)]  # PyTorch takes no more


class TrainingFlags(Flags, total=False):
    """Training."""

    patience: Annotated[Cap, Default(5)]
    """Stop after this many epochs with no gain."""
    seed: Annotated[TrainingSeed, Default(0)]
    """For the first weights, the held-out texts and the order of the batches."""
    device: Annotated[str, Default("cpu")]
    """A PyTorch device, such as cuda."""


class BytenetFlags(TrainingFlags, EncodingFlags, total=False):
    """Training."""

    preset: Annotated[Literal["tiny", "small", "paper"], Default("small")]
    """The model's size."""
    epochs: Annotated[int, Range(0, MOST_EPOCHS), Default(5)]
    """The most epochs to train for. 0 leaves the model untrained."""
    batch_size: Annotated[Cap, Default(16)]
    """Pairs in a batch."""
    learning_rate: Annotated[LearningRate, Default(5e-3)]
    """Adam's learning rate, at its peak."""
    validation: Annotated[Share, Default(0.02)]
    """The share of the pairs that is held out."""
    limit: Annotated[int | None, Range(2)]
    """Take only this many distinct pairs, from the start."""


class ArithmeticFlags(Flags, total=False):
    """Training."""

    units: Annotated[Width, Default(15)]
    """The size of the recurrent layer."""
    epochs: Annotated[Epochs, Default(20)]
    """Each is ten passes over the examples."""
    batch_size: Annotated[int, Range(1, INT64), Default(100)]
    """Expressions in a batch."""
    learning_rate: Annotated[LearningRate, Default(0.01)]
    """Adam's learning rate, at its peak."""
