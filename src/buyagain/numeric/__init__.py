"""Kernels, arrays, the top k and threads: what all numerical code stands on."""
