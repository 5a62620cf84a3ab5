/* Decoding and resampling of pictures: bitmap_stb.c, or bitmap_absent.c where stb is missing. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "memory.h"

typedef struct Extent {
    int height;
    int width;
} Extent;

typedef enum ResizeFilter {
    FILTER_BILINEAR,
    FILTER_BICUBIC,
} ResizeFilter;

typedef struct Bitmap {
    uint8_t *pixels; /* rows of interleaved channels; the caller's to free */
    Extent size;
    int channels; /* 1 grey, 3 RGB, 4 RGBA */
} Bitmap;

/* Decodes a PNG or JPEG file, upright and with this many `channels`. `path` is for messages. */
bool bitmap_decode(const char *path, Bytes file, int channels, Bitmap *out_bitmap);

/* Resamples with antialiasing. `image` keeps its pixels if that fails. */
bool bitmap_resize(Bitmap *image, Extent size, ResizeFilter filter);
