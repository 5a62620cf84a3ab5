/* Complex tensors, which are held as floats with one more axis: the real part, then the imaginary.
 */
#pragma once

#include "graph/arithmetic.h"
#include "import/call.h"

typedef struct Complex {
    Node *real;
    Node *imaginary;
} Complex;

/* A real tensor or a number gets an imaginary part of 0. */
Complex arg_complex(Call *c, int index);
/* Only the real part, if that is all that the result holds. */
Node *complex_result(Call *c, Complex z);

Complex complex_parts(Graph *g, Node *pairs);
Complex complex_by_real(Graph *g, Op op, Complex z, Node *x);
Complex complex_matmul(Graph *g, Complex a, Complex b);

Node *lower_complex_to_complex(Call *c);
Node *lower_real_to_complex(Call *c);
Node *lower_complex_to_real(Call *c);
