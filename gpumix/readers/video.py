"""Video files, through PyAV."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from gpumix.readers.blocks import Blocks, one_frame
from gpumix.readers.errors import InputError, require
from gpumix.readers.stored import COLOURS, Contents, Stored
from gpumix.readers.tape import Piece, Tape


def video_contents(path: Path) -> Contents:
    require("av", "video", path)
    import av

    with av.open(path) as container:
        if not container.streams.video:
            raise InputError(f"{path} holds no video")
        stream = container.streams.video[0]
        codec = stream.codec_context
        shape = (_count_frames(container, stream), codec.height, codec.width)
        attrs = {"frame_rate": float(stream.average_rate or 0)}
        native = codec.format
    if native is None:
        raise InputError(f"{path} holds no frame that can be decoded")
    deep = native.components[0].bits > 8
    if native.name.startswith("gray"):
        channels: dict[str, tuple[str, int | None]] = {"": (native.name, None)}
    else:
        channels = {name: ("rgb48le" if deep else "rgb24", i) for i, name in enumerate(COLOURS[:3])}
        channels["luma"] = ("gray16le" if deep else "gray", None)
    dtype = np.dtype(np.uint16 if deep else np.uint8)
    return {
        name: Stored(Blocks(Tape(Player(path, *how)), shape, dtype, one_frame(shape)), attrs=attrs)
        for name, how in channels.items()
    }


def _count_frames(container: Any, stream: Any) -> int:
    """From the packets, undecoded. A header's own count may be missing, or outlive the frames."""
    rate = stream.average_rate
    usual_duration = 1 / (rate * stream.time_base) if rate else 0
    packets = shown = end = 0
    for packet in container.demux(stream):
        if packet.is_corrupt:
            raise ValueError(f"it is corrupt or truncated at frame {shown:,}")
        if packet.size:
            packets += 1
            shown += not packet.is_discard
            end = max(end, (packet.pts or 0) + (packet.duration or usual_duration))
    promised = stream.frames
    if not promised and container.duration and rate and len(container.streams) == 1:
        seconds_short = container.duration / 1e6 - end * stream.time_base
        promised = packets + round(seconds_short * rate)
    if packets < promised:
        raise ValueError(f"it is truncated, with {packets:,} of {promised:,} frames")
    return shown


class Player:
    """Decodes one channel. It seeks only to key frames that it has met, so numbering is exact."""

    def __init__(self, path: Path, pixel_format: str, channel: int | None) -> None:
        self.path, self.pixel_format, self.channel = path, pixel_format, channel
        self.key_frames: dict[int, int] = {}  # timestamps, by frame number

    def __call__(self, start: int) -> Iterator[Piece]:
        import av

        first = max((number for number in self.key_frames if number <= start), default=0)
        with av.open(self.path) as container:
            stream = container.streams.video[0]
            stream.codec_context.options = {"err_detect": "crccheck+explode"}
            frames: Iterator[Any] = container.decode(stream)
            if first:
                timestamp = self.key_frames[first]
                container.seek(timestamp, stream=stream)
                frames = itertools.dropwhile(lambda frame: frame.pts != timestamp, frames)
            for number, frame in enumerate(frames, first):
                if frame.is_corrupt:
                    raise ValueError(f"frame {number:,} is corrupt")
                if frame.key_frame and frame.pts is not None:
                    self.key_frames[number] = frame.pts
                pixels = frame.to_ndarray(format=self.pixel_format)
                if self.channel is not None:
                    pixels = pixels[..., self.channel]
                yield number, pixels[np.newaxis].copy()  # lets go of the decoder's buffer
