"""ByteNet, the dilated convolutional translator of Kalchbrenner et al. (2016).

Features are [batch, positions, channels], so a convolution of width 1 is a dense layer.
"""

from itertools import cycle, islice

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, pad

from ...text.tokenizers.characters import PADDING, UNKNOWN

MAX_LENGTH = 1024
WIDTH = 5
DILATIONS = (1, 2, 4, 8, 16)
BOUNDARY = PADDING  # no text has this id, so it also starts and ends a target

PRESETS = {
    "tiny": {"channels": 32, "encoder_depth": 2, "decoder_depth": 2},
    "small": {"channels": 128, "encoder_depth": 5, "decoder_depth": 5},
    "paper": {"channels": 1024, "encoder_depth": 15, "decoder_depth": 15},
}


class Dilated(nn.Conv2d):
    """An unpadded convolution along the positions. Unlike Conv1d, Conv2d reads channels last."""

    def __init__(self, channels: int, dilation: int) -> None:
        super().__init__(channels, channels, (1, WIDTH), dilation=(1, dilation))

    def forward(self, features: Tensor) -> Tensor:
        return super().forward(features.transpose(1, 2).unsqueeze(2)).squeeze(2).transpose(1, 2)


class Block(nn.Module):
    """The layers of a residual block. The encoder and decoder differ in how they pad `dilated`."""

    def __init__(self, channels: int, dilation: int) -> None:
        super().__init__()
        self.inner = inner = channels // 2
        self.reach = (WIDTH - 1) * dilation
        self.activate = nn.Sequential(nn.LayerNorm(channels), nn.ReLU())
        self.down = nn.Sequential(nn.Linear(channels, inner), nn.LayerNorm(inner), nn.ReLU())
        self.dilated = nn.Sequential(Dilated(inner, dilation), nn.LayerNorm(inner), nn.ReLU())
        self.up = nn.Linear(inner, channels)


class EncoderBlock(Block):
    def forward(self, features: Tensor, mask: Tensor) -> Tensor:
        inner = self.down(self.activate(features)) * mask
        centred = pad(inner, (0, 0, self.reach // 2, self.reach // 2))
        return features + self.up(self.dilated(centred))


class DecoderBlock(Block):
    def forward(self, features: Tensor, past: Tensor) -> tuple[Tensor, Tensor]:
        """`past` holds the convolution's last `reach` inputs, and comes back up to date."""
        inner = torch.cat([past, self.down(self.activate(features))], dim=1)
        return features + self.up(self.dilated(inner)), inner[:, -self.reach :]


class Encoder(nn.Module):
    def __init__(self, vocabulary: int, channels: int, depth: int) -> None:
        super().__init__()
        # Training never meets an unknown character, so it stays a vector of zeros.
        self.embedding = nn.Embedding(vocabulary, channels, padding_idx=UNKNOWN)
        self.blocks = nn.ModuleList(EncoderBlock(channels, n) for n in _dilations(depth))

    def forward(self, tokens: Tensor) -> Tensor:
        """Padding gives zeros, and changes no other position."""
        features = self.embedding(tokens)
        mask = (tokens != PADDING).unsqueeze(2).to(features.dtype)
        for block in self.blocks:
            features = block(features, mask)
        return features * mask


class Decoder(nn.Module):
    def __init__(self, vocabulary: int, channels: int, depth: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocabulary, channels, padding_idx=UNKNOWN)
        self.blocks = nn.ModuleList(DecoderBlock(channels, n) for n in _dilations(depth))
        self.head = nn.Sequential(
            nn.LayerNorm(channels), nn.ReLU(), nn.Linear(channels, vocabulary)
        )

    def forward(
        self, previous: Tensor, context: Tensor, pasts: list[Tensor] | None = None
    ) -> tuple[Tensor, list[Tensor]]:
        """The logits of the token after each of `previous`, and the `pasts` with which to go on."""
        features = self.embedding(previous) + context
        pasts = pasts or [
            features.new_zeros(features.shape[0], block.reach, block.inner) for block in self.blocks
        ]
        updated = []
        for block, past in zip(self.blocks, pasts, strict=True):
            features, past = block(features, past)
            updated.append(past)
        return self.head(features), updated


class ByteNet(nn.Module):
    """The translator. `stretch` is the usual number of target tokens per 100 source tokens."""

    def __init__(
        self,
        vocabulary: int,
        target_vocabulary: int,
        channels: int,
        encoder_depth: int,
        decoder_depth: int,
        stretch: int = 100,
    ) -> None:
        super().__init__()
        self.encoder = Encoder(vocabulary, channels, encoder_depth)
        self.decoder = Decoder(target_vocabulary, channels, decoder_depth)
        self.stretch = stretch

    def forward(self, tokens: Tensor, target: Tensor) -> Tensor:
        """Each target's mean cross-entropy, over its tokens and its end: [batch]."""
        expected = pad(target, (0, 1), value=BOUNDARY)
        losses = cross_entropy(
            self.logits(tokens, target).transpose(1, 2), expected, reduction="none"
        )
        counted = pad((target != PADDING).to(losses.dtype), (1, 0), value=1)
        return (losses * counted).sum(1) / counted.sum(1)

    def logits(self, tokens: Tensor, target: Tensor) -> Tensor:
        """The logits of each target token given those before it, and then of the end marker."""
        previous = pad(target, (1, 0), value=BOUNDARY)
        return self.decoder(previous, self._context(tokens, previous.shape[1]))[0]

    def greedy(self, tokens: Tensor) -> Tensor:
        """Translate by taking the likeliest token at each step. A finished target is padded.

        Each step computes only its own position. A target that does not end is cut at twice its
        usual length.
        """
        limits = (tokens != PADDING).sum(1, keepdim=True) * self.stretch // 50 + 10
        token, running = (
            torch.full_like(limits, BOUNDARY),
            torch.ones_like(limits, dtype=torch.bool),
        )
        pasts, chosen = None, []
        for step, context in enumerate(self._context(tokens, int(limits.max())).split(1, dim=1), 1):
            logits, pasts = self.decoder(token, context, pasts)
            token = logits.argmax(2).where(running, PADDING)
            chosen.append(token)
            running = (token != BOUNDARY) & (step < limits)
            if not running.any():
                break
        return torch.cat(chosen, dim=1)

    def _context(self, tokens: Tensor, length: int) -> Tensor:
        """The encoder's output, stretched to the target's positions, with zeros past its end."""
        positions = torch.arange(length, device=tokens.device) * 100 // self.stretch
        encoded = pad(self.encoder(tokens), (0, 0, 0, 1))
        return encoded.index_select(1, positions.clamp(max=tokens.shape[1]))

    def blocks(self) -> dict[str, nn.Module]:
        """The layers that are analysed by default: each encoder block, after its residual sum."""
        return {f"block{index}": block for index, block in enumerate(self.encoder.blocks)}

    def convolutions(self) -> dict[str, nn.Module]:
        """The encoder's convolutions, each with any norm and ReLU after it, as they run."""
        parts = ("down", "dilated", "up")
        found = (block.get_submodule(part) for block in self.encoder.blocks for part in parts)
        return {f"conv{index}": module for index, module in enumerate(found)}


def _dilations(depth: int) -> list[int]:
    return list(islice(cycle(DILATIONS), depth))
