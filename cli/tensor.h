/* Tensors on the host: making them, reading their elements, saving them. */
#pragma once

#include "pteron.h"

typedef struct ElementText {
    char text[32];
} ElementText;

/* Gives zeroed `data`, the caller's to free, to a tensor whose dtype and shape are set. */
bool tensor_allocate(pteron_tensor *tensor);

size_t tensor_count(const pteron_tensor *tensor);
double tensor_element(const pteron_tensor *tensor, size_t index);

/* Integers in full, floats to `digits` significant digits, and "true" or "false". */
ElementText format_element(const pteron_tensor *tensor, size_t index, int digits);

/* Writes a .npy file. NumPy has no bfloat16, so that is widened to float32. */
bool tensor_save(const pteron_tensor *tensor, const char *path);
