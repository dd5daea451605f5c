"""What can be wrong with a pixel."""

from enum import IntFlag


class Status(IntFlag):
    """The bits of the `status` map. Stored results depend on these values."""

    CONSTANT = 1
    DARK = 2
    SATURATED = 4
    UNCONVERGED = 8
    DRIFTING = 16
    TOO_FEW_SAMPLES = 32
    COARSE = 64
    SPIKE = 128
