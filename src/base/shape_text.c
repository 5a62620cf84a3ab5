#include "base/shape_text.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/numbers.h"

ShapeText shape_text(const int64_t *sizes, int rank) {
    ShapeText text = {"["};
    size_t length = 1;
    for (int i = 0; i < MIN(rank, MAX_RANK); i++)
        length += (size_t)snprintf(text.chars + length, sizeof text.chars - length, "%s%" PRId64,
                                   i ? ", " : "", sizes[i]);
    text.chars[length] = ']';
    return text;
}
