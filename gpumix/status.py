"""What can be wrong with a pixel."""

from enum import IntFlag


class Status(IntFlag):
    """The bits of the `status` map. Stored results depend on these values."""

    CONSTANT = 1
    DARK = 2  # read noise or the detection limit hides much of the signal
    SATURATED = 4
    UNCONVERGED = 8
    DRIFTING = 16
    TOO_FEW_SAMPLES = 32
    COARSE = 64  # it varies by less than the instrument resolves
    SPIKE = 128  # some of it is narrower than any density that can be fitted
    PEDESTAL = 256  # no dark was given, and the camera's offset seems to matter
    MASKED = 512
    # The rest are LARK's.
    INVALID = 1024  # it holds values that the noise model cannot give
    CROWDED = 2048  # it may need more pulses than were allowed
    CORRELATED = 4096  # its noise seemed correlated, so each sample was given less weight
    UNRESOLVED = 8192  # a field has clusters too narrow for its lattice
