"""Reading from a stream that only plays forwards: a video, or a compressed array."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from gpumix.pipeline.slabs import SLAB_BYTES
from gpumix.readers.blocks import Region
from gpumix.rows import Array

REPLAY_BYTES = SLAB_BYTES * 5 // 4

Piece = tuple[int, Array]  # some frames, and the number of the first


class Tape:
    """`play(start)` yields consecutive pieces, beginning at or before frame `start`.

    Dask asks for the blocks of a slab in any order, so the latest pieces are kept.
    """

    def __init__(self, play: Callable[[int], Iterator[Piece]]) -> None:
        self._play = play
        self._lock = threading.Lock()
        self._upcoming: Iterator[Piece] = iter(())
        self._recent: deque[Piece] = deque()
        self._recent_bytes = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return Tape, (self._play,)

    def __call__(self, region: Region) -> Array:
        start, stop = region[0].start, region[0].stop
        with self._lock:
            if not self._recent or start < self._recent[0][0]:
                self._upcoming = self._play(start)
                self._recent, self._recent_bytes = deque(), 0
            try:
                while not self._recent or _end(self._recent[-1]) < stop:
                    self._advance(keep_from=start)
            except BaseException:
                self._recent.clear()  # the generator is spent, so the next call must rewind
                raise
            return np.concatenate(
                [
                    frames[max(start - first, 0) : stop - first]
                    for first, frames in self._recent
                    if start - len(frames) < first < stop
                ]
            )

    def _advance(self, keep_from: int) -> None:
        piece = next(self._upcoming, None)
        if piece is None:
            raise EOFError("it ends before its last frame")
        self._recent.append(piece)
        self._recent_bytes += piece[1].nbytes
        while self._recent_bytes > REPLAY_BYTES and _end(self._recent[0]) < keep_from:
            self._recent_bytes -= self._recent.popleft()[1].nbytes


def _end(piece: Piece) -> int:
    return piece[0] + len(piece[1])
