"""The sizes of Llama 3.2 1B, which Pteron's file and llama.cpp's share."""

DIM = 2048
HIDDEN = 8192
LAYERS = 16
HEADS = 32
KV_HEADS = 8
KV_DIM = DIM // HEADS * KV_HEADS
VOCABULARY = 128_256
NORM_EPSILON = 1e-5
ROPE_BASE = 500_000.0
CONTEXT = 2048
