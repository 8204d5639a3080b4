"""PyTorch architectures and their training."""

# ruff: noqa: E402  (a missing extra must be named before PyTorch is imported)
from ..common.errors import require_extra

require_extra("torch", "Training or loading a PyTorch model")

from .bytenet.training import train_bytenet
from .bytenet.translation import translate
from .recurrent.arithmetic import train_arithmetic
from .recurrent.language_model import train_lm
from .vdcnn.training import train_vdcnn

__all__ = ["train_arithmetic", "train_bytenet", "train_lm", "train_vdcnn", "translate"]
