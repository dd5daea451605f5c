"""Levy adaptive regression kernels for curves: a series as a sum of pulses."""
