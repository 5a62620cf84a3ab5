/* What a PNG or JPEG file says of itself, apart from its pixels. It links with libexif alone. */
#pragma once

#include <stdbool.h>

#include "memory.h"

/* How to read the stored pixels so that the picture is upright. The mirrors come first. */
typedef struct Orientation {
    bool mirror_rows;    /* the last row is the first */
    bool mirror_columns; /* the last column is the first */
    bool transpose;
} Orientation;

/* Whether it reaches its end marker. A decoder may fill what is missing with grey. */
bool picture_file_is_whole(Bytes file);

/* From its EXIF tag, in which cameras note how they were held. */
Orientation picture_file_orientation(Bytes file);
