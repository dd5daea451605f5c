"""LARK in space: gamma random fields, smoothed by a kernel, behind Poisson counts."""
