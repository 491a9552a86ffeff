"""Training batches as a function of the step: held on the device when the set is small, streamed when not."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from gen_da import ranks
from gen_da.data import Images
from gen_da.engine import memory
from gen_da.engine.hardware import Hardware
from gen_da.engine.seeds import derive
from gen_da.engine.view import View
from gen_da.nn.pixels import with_channels
from gen_da.sample import Sample, stack
from gen_da.threads import THREADS

HELD_BYTES = 2**30
BYTES_PER_PIXEL = 200  # that the lightest step takes
STEPS_AHEAD = 2

# Picks an image, and a class that its crop must show; None leaves the draw to the shuffled order.
Focus = Callable[[np.random.Generator], tuple[int, int] | None]


class Feed:
    def __init__(
        self,
        images: Images,
        view: View,
        batch: int,
        hardware: Hardware,
        seed: int,
        *,
        channels: int | None = None,
        mirror: bool = False,
        focus: Focus | None = None,
        hold: bool = True,
    ) -> None:
        """`hold=False` suits a feed that gives only a few batches."""
        self.images, self.view, self.batch, self.hardware, self.seed = images, view, batch, hardware, seed
        self.channels, self.mirror, self.focus = channels or images.channels, mirror and not view.whole, focus
        memory.require(batch * view.size[0] * view.size[1] * BYTES_PER_PIXEL, hardware.device)
        self._order = lru_cache(2)(self._shuffle)
        self._pool = ThreadPoolExecutor(THREADS)
        self._ahead: dict[int, list[Future[Sample]]] = {}
        self._frames: list[Sample] = []
        self._labels: list[Sample] = []  # on the host, where crops are placed
        self._stacked: Sample | None = None
        sizes, counts = np.unique(images.sizes, axis=0, return_counts=True)
        pixels = sum(count * np.prod(view.frame_size(*size)) for size, count in zip(sizes, counts, strict=True))
        if not hold or pixels * images.channels * 4 > HELD_BYTES:
            return
        frames = [self._frame(index) for index in range(len(images))]
        if view.whole:
            self._stacked = stack(frames).to(hardware.device)
        else:
            self._labels = [replace(frame, image=torch.empty(0)) for frame in frames]
            self._frames = [frame.to(hardware.device) for frame in frames]

    def __call__(self, step: int) -> Sample:
        if self._stacked is not None:
            chosen = self.hardware.sent(torch.tensor([self._index(position) for position in self._positions(step)]))
            batch = self._stacked.map(lambda values: values[chosen])
        elif self._frames:
            batch = stack([self._draw(position) for position in self._positions(step)])
        else:
            self._ahead = {
                later: self._ahead.get(later) or [self._pool.submit(self._draw, at) for at in self._positions(later)]
                for later in range(step, step + STEPS_AHEAD + 1)
            }
            batch = stack([future.result() for future in self._ahead.pop(step)]).map(self.hardware.sent)
        return replace(batch, image=self.hardware.images(with_channels(batch.image, self.channels)))

    @property
    def enough(self) -> int:
        """How many batches show about all that there is."""
        pixels = len(self.images) * np.prod(self.view.size) if self.view.whole else self.images.sizes.prod(1).sum()
        return int(-(-pixels // (self.batch * np.prod(self.view.size))))

    def _positions(self, step: int) -> range:
        first = (step * ranks.count() + ranks.rank()) * self.batch
        return range(first, first + self.batch)

    def _shuffle(self, epoch: int) -> np.ndarray:
        return np.random.default_rng(derive(self.seed, "epoch", epoch)).permutation(len(self.images))

    def _index(self, position: int) -> int:
        epoch, place = divmod(position, len(self.images))
        return int(self._order(epoch)[place])

    def _frame(self, index: int) -> Sample:
        return self.view.frame(self.images[index])

    def _draw(self, position: int) -> Sample:
        random = np.random.default_rng(derive(self.seed, "draw", position))
        index, wanted = (self.focus and self.focus(random)) or (self._index(position), None)
        frame = self._frames[index] if self._frames else self._frame(index)
        size = np.array(self.view.size)
        room = np.array(frame.image.shape[-2:]) - size
        corner = random.integers(room + 1)
        if wanted is not None and len(places := _places(self._labels[index] if self._frames else frame, wanted)):
            corner = np.clip(random.choice(places) - random.integers(size), 0, room)
        flip = self.mirror and frame.vector is None and random.random() < 0.5
        return _crop(frame, int(corner[0]), int(corner[1]), *self.view.size, flip=flip)


def _places(labels: Sample, kind: int) -> np.ndarray:
    """The rows and columns of a class's pixels, or of the middles of its boxes."""
    if labels.boxes is None:
        return np.argwhere(np.asarray(labels.mask) == kind)
    boxes = labels.boxes[labels.boxes[:, 4] == kind].numpy()
    return ((boxes[:, [1, 0]] + boxes[:, [3, 2]]) / 2).astype(int)


def _crop(frame: Sample, top: int, left: int, height: int, width: int, *, flip: bool) -> Sample:
    def window(values: Tensor) -> Tensor:
        part = values[..., top : top + height, left : left + width]
        return part.flip(-1) if flip else part

    def shifted(points: Tensor) -> Tensor:
        x, y = points[..., 0] - left, points[..., 1] - top
        return torch.stack([width - x if flip else x, y], -1)

    return replace(frame.moved(maps=window, points=shifted).within(height, width), image=window(frame.image))
