#include "bitmap.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "picture_file.h"
#include "terminal.h"

/* The analyzer is for our code. */
#ifndef __clang_analyzer__
#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_RESIZE_IMPLEMENTATION
#endif

#define STBI_ONLY_JPEG
#define STBI_ONLY_PNG
#define STBI_NO_STDIO
#define STBI_FAILURE_USERMSG
#include <stb_image.h>

/* Distributions ship one of two generations of the resizer. */
#if __has_include(<stb_image_resize2.h>)
#include <stb_image_resize2.h>

static bool resample(const Bitmap *from, const Bitmap *to, stbir_filter filter) {
    stbir_pixel_layout layout = from->channels == 1   ? STBIR_1CHANNEL
                                : from->channels == 3 ? STBIR_RGB
                                                      : STBIR_RGBA;
    return stbir_resize(from->pixels, from->size.width, from->size.height, 0, to->pixels,
                        to->size.width, to->size.height, 0, layout, STBIR_TYPE_UINT8,
                        STBIR_EDGE_REFLECT, filter) != NULL;
}
#else
#include <stb_image_resize.h>

static bool resample(const Bitmap *from, const Bitmap *to, stbir_filter filter) {
    int alpha = from->channels == 4 ? 3 : STBIR_ALPHA_CHANNEL_NONE;
    return stbir_resize_uint8_generic(from->pixels, from->size.width, from->size.height, 0,
                                      to->pixels, to->size.width, to->size.height, 0,
                                      from->channels, alpha, 0, STBIR_EDGE_REFLECT, filter,
                                      STBIR_COLORSPACE_LINEAR, NULL) != 0;
}
#endif

static void turn_upright(Bitmap *image, Orientation turn) {
    if (!turn.mirror_rows && !turn.mirror_columns && !turn.transpose) return;
    size_t height = (size_t)image->size.height;
    size_t width = (size_t)image->size.width;
    size_t channels = (size_t)image->channels;
    uint8_t *upright = allocate(height * width, channels);
    for (size_t y = 0; y < height; y++) {
        for (size_t x = 0; x < width; x++) {
            size_t row = turn.mirror_rows ? height - 1 - y : y;
            size_t column = turn.mirror_columns ? width - 1 - x : x;
            size_t to = turn.transpose ? column * height + row : row * width + column;
            memcpy(upright + to * channels, image->pixels + (y * width + x) * channels, channels);
        }
    }
    free(image->pixels);
    image->pixels = upright;
    if (turn.transpose) image->size = (Extent){image->size.width, image->size.height};
}

bool bitmap_decode(const char *path, Bytes file, int channels, Bitmap *out_bitmap) {
    *out_bitmap = (Bitmap){.channels = channels};
    if (file.size > INT_MAX) return FAIL("%s is over 2 GiB; save a smaller picture", path);
    if (!picture_file_is_whole(file)) {
        return FAIL("cannot decode %s: it is truncated, like an incomplete download; download or "
                    "save it again",
                    path);
    }

    int channels_in_file = 0;
    out_bitmap->pixels =
        stbi_load_from_memory((const stbi_uc *)file.data, (int)file.size, &out_bitmap->size.width,
                              &out_bitmap->size.height, &channels_in_file, channels);
    if (!out_bitmap->pixels) {
        const char *reason = stbi_failure_reason();
        return FAIL("cannot decode %s (%s); save it again as a PNG or JPEG", path,
                    reason ? reason : "damaged");
    }
    turn_upright(out_bitmap, picture_file_orientation(file));
    return true;
}

bool bitmap_resize(Bitmap *image, Extent size, ResizeFilter filter) {
    if (size.height == image->size.height && size.width == image->size.width) return true;

    Bitmap resized = {
        .pixels = allocate((size_t)size.height * (size_t)size.width, (size_t)image->channels),
        .size = size,
        .channels = image->channels,
    };
    /* These are the kernels of PIL's BICUBIC and BILINEAR, on which most models are trained. */
    stbir_filter kernel =
        filter == FILTER_BICUBIC ? STBIR_FILTER_CATMULLROM : STBIR_FILTER_TRIANGLE;
    if (!resample(image, &resized, kernel)) {
        free(resized.pixels);
        return FAIL("out of memory while resizing a picture");
    }
    free(image->pixels);
    *image = resized;
    return true;
}
