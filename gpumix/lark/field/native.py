"""Arrays as kernels/host/field.cpp takes them when it builds a model."""

from typing import Any

import numpy as np
from scipy import sparse

from gpumix.rows import Array

BLOCK_HEIGHT = 8  # as in kernels/host/field_arrays.h


def one_row(*arrays: Any) -> list[Array]:
    return [np.ravel(each)[None] for each in arrays]


def in_blocks(matrix: Any) -> list[Array]:
    padded = sparse.csr_array(matrix, dtype=np.float32, copy=True)
    padded.resize(-(-padded.shape[0] // BLOCK_HEIGHT) * BLOCK_HEIGHT, padded.shape[1])
    blocks = padded.tobsr((BLOCK_HEIGHT, 1))
    return one_row(blocks.indptr, blocks.indices, blocks.data)
