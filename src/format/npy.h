/* NumPy's .npy files. */
#pragma once

#include "base/error.h"

/* Describes the array in `bytes`, which are put in row-major, little-endian order if need be. */
bool npy_parse(uint8_t *bytes, size_t size, pteron_tensor *out_tensor, Error *error);
bool npy_write_header(const pteron_tensor *tensor, char header[PTERON_NPY_HEADER_CAPACITY],
                      size_t *out_size, Error *error);
