"""Which axis of a tensor is which, and how its positions lie over the text."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...common import UserError
from ...common.progress import note
from ...serving.model import INPUT, LOGITS
from .inputs import Feed
from .tensor_samples import BATCH, Inspector, least

CUTS = 9  # places from which a padded model's text is changed
LEANING = 0.3  # how much more the far half of an axis responds: about 0.7 for a convolution's
FELT = 0.01  # the share of a position's full response that counts as a change


@dataclass(frozen=True)
class Layout:
    shape: tuple[int, ...]  # for the shortest text
    single: bool  # whether it is float32
    batch_axis: int
    channel_axis: int
    position_axis: int
    stride: int
    offset: int  # the text's token on which position 0 is centred: -1 for [CLS]

    @property
    def units(self) -> int:
        return self.shape[self.channel_axis]


def find_layouts(inspector: Inspector, min_length: int) -> dict[str, Layout]:
    """The layout of each inspected tensor that has axes for text, channel and position."""
    feed = inspector.feed
    shapes, larger = inspector.shapes(min_length), inspector.shapes(min_length, BATCH + 1)
    responses = _responses(inspector) if feed.padded else {}
    layouts: dict[str, Layout] = {}
    for name, shape in shapes.items():
        batch = _differing(shape, larger[name])
        by_text = [shape[axis] for axis in batch] == [BATCH]
        if not by_text or len(shape) < 3 or inspector.dtypes[name].kind != "f":
            continue
        if feed.padded:
            found = _by_response(
                responses[name], batch[0], feed, next(reversed(layouts.values()), None)
            )
        else:
            found = _by_growth(inspector, name, min_length)
        if found is not None:
            axis, stride, offset = found
            others = [other for other in range(len(shape)) if other not in (*batch, axis)]
            channels = max(others, key=lambda other: shape[other] > 1)
            single = inspector.dtypes[name] == np.float32
            layouts[name] = Layout(shape, single, batch[0], channels, axis, stride, offset)
    return layouts


def check_layers(found: Collection[str], defaults: Iterable[str]) -> None:
    """Refuse a model with no usable layer, and name the default layers that have no layout."""
    if not found:
        raise UserError(
            "No chosen layer has a value for each text, channel and position. The model must take "
            "[batch, length]. --list-layers shows the choices."
        )
    if reserved := {INPUT, LOGITS}.intersection(found):
        raise UserError(f'A layer cannot be called "{min(reserved)}". Leave it out, or rename it.')
    if lost := [layer for layer in defaults if layer not in found]:
        note(f"Left out, because they have no axis of positions: {', '.join(lost)}.")


def _by_growth(inspector: Inspector, name: str, shortest: int) -> tuple[int, int, int] | None:
    """The position axis, stride and offset, from how the tensor grows with the text."""
    longest = inspector.feed.max_length
    axes = _differing(inspector.shapes(shortest)[name], inspector.shapes(longest)[name])
    if len(axes) != 1:
        return None

    def positions(length: int) -> int:
        return inspector.shapes(length)[name][axes[0]]

    def next_growth(length: int) -> int:
        return least(length + 1, longest, lambda longer: positions(longer) > positions(length))

    length = next_growth(shortest)
    stride = next_growth(length) - length
    return axes[0], stride, _offset(inspector.feed, length, positions(length), stride)


def _responses(inspector: Inspector) -> dict[str, list[NDArray[np.float32]]]:
    """Each value's squared change when the whole text is replaced, then the text after each cut."""
    inputs = inspector.feed.sample(BATCH, inspector.feed.max_length)
    before, ids = inspector(inputs), inspector.feed.tokenizer.size
    responses: dict[str, list[NDArray[np.float32]]] = {name: [] for name in before}
    for cut in (0, *_cuts(inspector.feed)):
        tokens = inputs[INPUT].copy()
        tokens[:, cut:] = (tokens[:, cut:] + ids // 2) % ids
        for name, value in inspector(inputs | {INPUT: tokens}).items():
            responses[name].append(np.square(np.float32(value) - before[name], dtype=np.float32))
    return responses


def _by_response(
    responses: list[NDArray[np.float32]], batch_axis: int, feed: Feed, previous: Layout | None
) -> tuple[int, int, int] | None:
    """The position axis, stride and offset in a model that takes only one length.

    Along the position axis, it is the far end that responds to a change in the end of the text.
    The response starts one position later for each stride by which the change starts later.
    """
    shape = responses[0].shape

    def shares(axis: int) -> NDArray[np.float32]:
        """[cuts, size of the axis]"""
        others = tuple(other for other in range(len(shape)) if other != axis)
        full, *partial = (response.sum(others) for response in responses)
        return np.array(partial) / full.clip(1e-30)

    def lean(axis: int) -> float:
        near, far = np.array_split(shares(axis).mean(axis=0), 2)
        return float(far.mean() - near.mean())

    axes = [axis for axis, size in enumerate(shape) if axis != batch_axis and size > 1]
    if len(axes) < 2:
        return None
    # Attention can spread a change evenly, but it keeps a position for each token.
    axis = max(axes, key=lambda axis: (lean(axis) > LEANING, shape[axis] == feed.width, lean(axis)))
    stride = most = max((feed.width - 1) // (shape[axis] - 1), 1)  # that the positions allow
    slope = np.polyfit(_cuts(feed), (shares(axis) < FELT).sum(axis=1), 1)[0]
    if slope * stride > 1:  # it is 0 where each position reads the whole text
        stride = max(round(1 / slope), 1)
    # That is rough where positions are few. If they are those of the layer before, pooled, the
    # stride is a multiple of that layer's.
    if previous is not None:
        before = previous.shape[previous.position_axis]
        window = max(round(before / shape[axis]), 1)
        pooled = previous.stride * window
        if (
            abs(before / window - shape[axis]) < 1
            and pooled <= most
            and pooled < 2 * stride < 4 * pooled
        ):
            stride = pooled
    return axis, stride, _offset(feed, feed.max_length, shape[axis], stride)


def _cuts(feed: Feed) -> NDArray[np.int64]:
    return (np.linspace(0.3, 0.8, CUTS) * feed.max_length).astype(np.int64)


def _offset(feed: Feed, length: int, positions: int, stride: int) -> int:
    """The token on which position 0 is centred, taking the positions to lie evenly on the input.

    So a position of a causal convolution is placed on the last token that it reads.
    """
    width = length + feed.width - feed.max_length
    return (width - 1 - (positions - 1) * stride) // 2 - len(feed.tokenizer.prefix)


def _differing(shape: tuple[int, ...], other: tuple[int, ...]) -> list[int]:
    sizes = zip(shape, other, strict=True) if len(shape) == len(other) else ()
    return [axis for axis, (size, changed) in enumerate(sizes) if size != changed]
