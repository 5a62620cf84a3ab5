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

/* `rows` are those of a table at `ids`, flattened. Scales and zero points, which can be NULL, are
 * the whole table's: [N] or [N, groups]. */
Node *dequantize_rows(Graph *g, Node *rows, Node *ids, Node *scales, Node *zero_points);

/* Each unit becomes its `count` fields of `bits` bits along the last axis, centered on 0. The
 * lowest comes first, unless `swaps_pairs`. */
Node *unpack_fields(Graph *g, Node *units, int count, int bits, bool swaps_pairs);
/* A constant matrix of bytes as words, which products take; or as it is, if rows end inside one. */
Node *as_words(Graph *g, Node *bytes);
/* `x` by levels [N, K], with scales [N] or [N, groups]. */
Node *multiply_by_levels(Graph *g, Node *x, Matrices rows);
/* `x` by a constant of bytes [N, K / 2], each two nibbles less 8, with scales [N] or [N, groups].
 */
Node *multiply_by_nibbles(Graph *g, Node *x, Node *bytes, bool is_high_first, Node *scales);
