#pragma once

#include <stdint.h>

/* A shape as messages show it, such as "[1, 3, 224, 224]". */
typedef struct ShapeText {
    char chars[192];
} ShapeText;

ShapeText shape_text(const int64_t *sizes, int rank);
