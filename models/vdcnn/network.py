"""VDCNN, the very deep character CNN of Conneau et al. (2017)."""

from collections import OrderedDict

import torch
from torch import nn

from ...common import UserError

ALPHABET = "abcdefghijklmnopqrstuvwxyz0123456789-,;.!?:'\"/\\|_@#$%^&*~`+=<>()[]{} "
MAX_LENGTH = 1014
EMBEDDING = 16
CHANNELS = (64, 128, 256, 512)
BLOCKS_PER_STAGE = {9: (1, 1, 1, 1), 17: (2, 2, 2, 2), 29: (5, 5, 2, 2)}


class Convolution(nn.Sequential):
    """A convolution that keeps the length, with its batch norm and, if wider than 1, its ReLU."""

    def __init__(self, inputs: int, outputs: int, width: int = 3) -> None:
        parts: OrderedDict[str, nn.Module] = OrderedDict(
            conv=nn.Conv1d(inputs, outputs, width, padding=width // 2, bias=False),
            norm=nn.BatchNorm1d(outputs),
        )
        if width > 1:
            parts["relu"] = nn.ReLU()
        super().__init__(parts)


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, shortcut: bool) -> None:
        super().__init__()
        self.first = Convolution(inputs, outputs)
        self.second = Convolution(outputs, outputs)
        self.shortcut: nn.Module | None = None
        if shortcut:
            self.shortcut = nn.Identity() if inputs == outputs else Convolution(inputs, outputs, 1)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        output = self.second(self.first(features))
        return output if self.shortcut is None else output + self.shortcut(features)


class PooledHead(nn.Module):
    """Each channel's maximum, then one dense layer."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.dense = nn.Linear(CHANNELS[-1], classes)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return self.dense(features.amax(dim=2))


class PaperHead(nn.Module):
    """Each channel's 8 highest values, highest first, then three dense layers."""

    K = 8
    HIDDEN = 2048

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.dense = nn.Sequential(
            nn.Linear(CHANNELS[-1] * self.K, self.HIDDEN),
            nn.ReLU(),
            nn.Linear(self.HIDDEN, self.HIDDEN),
            nn.ReLU(),
            nn.Linear(self.HIDDEN, classes),
        )

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        lowest = torch.finfo(features.dtype).min
        highest = nn.functional.pad(features, (0, self.K), value=lowest).topk(self.K).values
        # A text with fewer than K positions gives zeros for the rest.
        return self.dense(highest.masked_fill(highest == lowest, 0).flatten(1))


HEADS = {"pooled": PooledHead, "paper": PaperHead}


class VDCNN(nn.Module):
    """Token ids [batch, length] to class logits [batch, classes], for any length from 1."""

    def __init__(
        self,
        vocabulary: int,
        classes: int,
        depth: int = 9,
        head: str = "pooled",
        shortcuts: bool = False,
    ) -> None:
        super().__init__()
        if depth not in BLOCKS_PER_STAGE or head not in HEADS:
            raise UserError("VDCNN has depth 9, 17 or 29, and a pooled or paper head.")
        self.embedding = nn.Embedding(vocabulary, EMBEDDING, padding_idx=0)
        self.stem = Convolution(EMBEDDING, CHANNELS[0])
        self.stages = nn.ModuleList()
        inputs = CHANNELS[0]
        for channels, count in zip(CHANNELS, BLOCKS_PER_STAGE[depth], strict=True):
            widths = [inputs] + [channels] * (count - 1)
            self.stages.append(nn.Sequential(*(Block(n, channels, shortcuts) for n in widths)))
            inputs = channels
        self.halve = nn.MaxPool1d(3, stride=2, padding=1)
        self.head = HEADS[head](classes)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        features = self.stem(self.embedding(tokens).transpose(1, 2))
        for index, stage in enumerate(self.stages):
            features = stage(self.halve(features) if index else features)
        return self.head(features)

    def blocks(self) -> dict[str, nn.Module]:
        """The layers that are analysed by default: each stage's output, before pooling."""
        return {f"block{index}": stage for index, stage in enumerate(self.stages)}

    def convolutions(self) -> dict[str, nn.Module]:
        """Every convolution, in the order in which they run."""
        found = (module for module in self.modules() if isinstance(module, Convolution))
        return {f"conv{index}": module for index, module in enumerate(found)}
