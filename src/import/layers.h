/* The parts of the layers' lowerings that other tables share. */
#pragma once

#include "import/call.h"

/* Fills the last `axes` of a Window's field from a list with a size for each, or one for all. An
 * empty list leaves the field as it is. */
void read_spatial(Call *c, int index, int axes, Sym field[SPATIAL_AXES]);
/* From the stride at `index`, and the five arguments after it. */
Convolution arg_convolution(Call *c, int index, int axes);
/* With weights [outputs, H, W, inputs of a group], whether or not it is transposed. */
Node *convolve_by_pixels(Graph *g, Node *x, Node *weights, Convolution convolution);
/* The norm along the last axis, which it drops. Its order is the argument at `index`. */
Node *arg_norm(Call *c, Node *x, int index);
/* Resamples the last two axes, as upsample_bilinear2d does when it is given sizes. */
Node *resize_bilinear(Graph *g, Node *x, Sym height, Sym width, bool aligns_corners);
