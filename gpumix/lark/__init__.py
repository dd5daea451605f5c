"""Levy adaptive regression kernels."""
