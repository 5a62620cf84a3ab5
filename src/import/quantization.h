/* What the quantized operators of every front end share. */
#pragma once

#include "graph/build.h"

/* An integer q from `lowest` to `highest` stands for (q - zero_point) * scale. All four broadcast,
 * and only quantizing needs the last two. */
typedef struct Grid {
    Node *scale;
    Node *zero_point; /* NULL for 0 */
    Node *lowest;
    Node *highest;
} Grid;

/* Over the whole range of an integer type, as far as the GPU holds it. */
Grid grid_of_type(Graph *g, DType dtype, Node *scale, Node *zero_point);

/* The nearest integers, as floats. Ties go to even. */
Node *quantize(Graph *g, Node *x, Grid grid);
Node *dequantize(Graph *g, Node *integers, Grid grid);

/* Each byte becomes its fields of `bits` bits along the last axis, lowest first, centered on 0. */
Node *unpack_bytes(Graph *g, Node *bytes, int bits);
/* `x` by a constant of bytes [N, K / 2], each two nibbles less 8, with scales [N] or [N, groups].
 */
Node *multiply_by_nibbles(Graph *g, Node *x, Node *bytes, bool is_high_first, Node *scales);
