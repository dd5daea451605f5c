"""Reading Zarr chunks so that an absent or truncated one cannot pass for data."""

from dataclasses import replace
from typing import Any

import numpy as np
import zarr
from zarr.storage import StorePath, WrapperStore

from gpumix.readers.blocks import Region
from gpumix.rows import Array

BLOSC_LENGTH = slice(12, 16)  # within a chunk's header


class BloscCheckingStore(WrapperStore):
    """Blosc trusts its header, and reads on past the end of a truncated chunk."""

    async def get(self, key: str, prototype: Any, byte_range: Any = None) -> Any:
        chunk = await self._store.get(key, prototype, byte_range)
        if chunk is not None:
            header = chunk[: BLOSC_LENGTH.stop].to_bytes()
            if len(chunk) < max(BLOSC_LENGTH.stop, int.from_bytes(header[BLOSC_LENGTH], "little")):
                raise EOFError(f"chunk {key} is truncated")
        return chunk


def read_chunks(array: zarr.Array, trust_fill: bool, region: Region) -> Array:
    """An absent chunk is one whose values change with the fill value.

    Unlike a listing of the keys, that sees inside shards and works over HTTP.
    """
    if trust_fill:
        return _read(array, region, array.fill_value)
    rare = next(fill for fill in np.array([-3, -5]).astype(array.dtype) if fill != array.fill_value)
    block = _read(array, region, rare)
    corners = block[tuple(slice(None, None, size) for size in array.chunks)]
    if not (corners == rare).any():
        return block
    as_stored = _read(array, region, array.fill_value)
    return np.ma.masked_where((block == rare) & (as_stored != rare), as_stored)


def _read(array: zarr.Array, region: Region, fill: Any) -> Array:
    place = array.store_path
    last_codec = type(array.compressors[-1]).__name__ if array.compressors else ""
    if last_codec.startswith("Blosc") and not array.shards:  # a shard's index has a checksum
        place = StorePath(BloscCheckingStore(place.store), place.path)
    metadata: Any = replace(array.metadata, fill_value=fill)
    return np.asarray(zarr.Array(zarr.AsyncArray(metadata, place))[region])
