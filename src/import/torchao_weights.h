/* Weights as torchao packs them for its CPU kernels, in its "universal" layout. */
#pragma once

#include "import/call.h"

typedef struct TorchaoLayout {
    int64_t bits;
    int64_t group_size;
    int64_t depth;
    int64_t columns;
} TorchaoLayout;

/* The argument is a constant with the bytes of a matrix in each row. It is repacked at load. */
Matrices arg_torchao_matrices(Call *c, int index, TorchaoLayout layout);
