"""Whole models for Pteron: a zoo of exports with PyTorch's outputs, and a benchmark over it."""
