/* A file with no signature says only which tensors are dynamic, not along which axes. If an axis
 * was static, the exporter built its size into the program as a plain number, and a smaller one
 * would be computed as the old. So this looks for proof that each axis is dynamic, and holds the
 * others to their bounds wherever a number in the file could have come from them. */
#pragma once

#include "import/frame.h"

/* `frame` is the method's, after its last instruction. */
bool hold_unproven_sizes(Frame *frame);
