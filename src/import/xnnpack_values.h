/* How XNNPACK nodes read and write their values.
 *
 * A quantized activation is held as the real numbers that its integers stand for, so one lowering
 * serves every type, and the rounding joins the kernel that computes the result. */
#pragma once

#include "import/call.h"

Node *real_value(Frame *frame, int32_t value);
/* The integers of a quantized value; any other as it is. */
Node *stored_value(Frame *frame, int32_t value);
/* A number, or a constant with an element for each channel or group. */
Node *scales_of(Frame *frame, const Quantization *quantization);

/* Real numbers. A blob writes [1] for rank 0. Only the first gives rank 0 back, which takes no
 * binding in a map. */
Node *arg_real_operand(Call *c, int index);
Node *arg_real(Call *c, int index);
/* Bounds a result as its node asks, and rounds it if it is quantized. */
Node *finish_node(Call *c, Node *result);
