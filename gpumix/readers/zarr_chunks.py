"""Reading Zarr chunks so that an absent or truncated one cannot pass for data."""

from dataclasses import replace
from typing import Any

import numpy as np
import zarr
from numcodecs import Blosc, GZip, Zstd
from zarr.storage import LocalStore, StorePath, WrapperStore

from gpumix.pipeline.slabs import cut, extent, shifted
from gpumix.readers.blocks import Region
from gpumix.rows import Array

BLOSC_LENGTH = slice(12, 16)  # within a chunk's header
DECODERS = {"zstd": Zstd(), "blosc": Blosc(), "gzip": GZip()}
PLAIN_BYTES = {"name": "bytes"}, {"name": "bytes", "configuration": {"endian": "little"}}


class BloscCheckingStore(WrapperStore):
    """Blosc trusts its header, and reads on past the end of a truncated chunk."""

    async def get(self, key: str, prototype: Any, byte_range: Any = None) -> Any:
        chunk = await self._store.get(key, prototype, byte_range)
        if chunk is not None:
            _check_blosc(chunk[: BLOSC_LENGTH.stop].to_bytes(), len(chunk), key)
        return chunk


def _check_blosc(header: bytes, length: int, key: str) -> None:
    if length < max(BLOSC_LENGTH.stop, int.from_bytes(header[BLOSC_LENGTH], "little")):
        raise EOFError(f"chunk {key} is truncated")


def read_chunks(array: zarr.Array, trust_fill: bool, region: Region) -> Array:
    """An absent chunk is one whose values change with the fill value.

    Unlike a listing of the keys, that sees inside shards and works over HTTP.
    """
    if (block := _read_plain_files(array, region)) is not None:
        return block
    if trust_fill:
        return _read(array, region, array.fill_value)
    rare = next(fill for fill in np.array([-3, -5]).astype(array.dtype) if fill != array.fill_value)
    block = _read(array, region, rare)
    corners = block[tuple(slice(None, None, size) for size in array.chunks)]
    if not (corners == rare).any():
        return block
    as_stored = _read(array, region, array.fill_value)
    return np.ma.masked_where((block == rare) & (as_stored != rare), as_stored)


def _read_plain_files(array: zarr.Array, region: Region) -> Array | None:
    """The usual layout, decoded on this thread. Zarr passes every chunk through one event loop,
    which holds any number of cores to about a thousand chunks a second. None for other layouts,
    and where a chunk is absent."""
    store = array.store_path.store
    metadata: dict[str, Any] = array.metadata.to_dict()
    names = [type(own).__name__.lower().removesuffix("codec") for own in array.compressors]
    codec = DECODERS.get(" and ".join(names))
    is_plain = metadata.get("order") == "C" or metadata.get("codecs", [{}])[0] in PLAIN_BYTES
    if not (isinstance(store, LocalStore) and codec and is_plain) or array.filters:
        return None
    if any(part.start % size for part, size in zip(region, array.chunks, strict=True)):
        return None
    stored = array.dtype if "order" in metadata else array.dtype.newbyteorder("<")
    folder, block = store.root / array.path, np.empty(extent(region), array.dtype)
    for piece in cut(block.shape, array.chunks):
        place = [
            part.start // size
            for part, size in zip(shifted(piece, region), array.chunks, strict=True)
        ]
        key = array.metadata.encode_chunk_key(tuple(place))
        if not (path := folder / key).is_file():
            return None
        data = path.read_bytes()
        if isinstance(codec, Blosc):
            _check_blosc(data, len(data), key)
        chunk = np.frombuffer(codec.decode(data), stored).reshape(array.chunks)
        block[piece] = chunk[shifted(piece, piece, -1)]
    return block


def _read(array: zarr.Array, region: Region, fill: Any) -> Array:
    place = array.store_path
    last_codec = type(array.compressors[-1]).__name__ if array.compressors else ""
    if last_codec.startswith("Blosc") and not array.shards:  # a shard's index has a checksum
        place = StorePath(BloscCheckingStore(place.store), place.path)
    metadata: Any = replace(array.metadata, fill_value=fill)
    return np.asarray(zarr.Array(zarr.AsyncArray(metadata, place))[region])
