#include "picture.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/dtype.h"
#include "base/shape_text.h"
#include "file.h"
#include "tensor.h"
#include "terminal.h"

/* Where an input keeps a picture. */
typedef struct PictureLayout {
    uint32_t height_axis; /* the width comes next */
    Extent size;
    int channels;
    bool channels_last;
} PictureLayout;

bool picture_recognize(Bytes file) {
    return file_has_signature(file, "\x89PNG") || file_has_signature(file, "\xff\xd8\xff");
}

static bool is_channel_count(int64_t size) {
    return size == 1 || size == 3 || size == 4;
}

static bool is_side(int64_t size) {
    return size >= 1 && size <= PICTURE_MAX_SIDE;
}

static bool find_layout(const pteron_value_info *input, PictureLayout *out_layout) {
    if (input->rank != 3 && input->rank != 4) return false;
    if (!dtype_is_float((DType)input->dtype) && input->dtype != PTERON_UINT8) return false;

    uint32_t first = input->rank - 3;
    bool channels_last = !is_channel_count(input->shape[first]);
    int64_t channels = input->shape[channels_last ? first + 2 : first];
    uint32_t height_axis = channels_last ? first : first + 1;
    const int64_t *sides = &input->shape[height_axis];
    if (!is_channel_count(channels) || !is_side(sides[0]) || !is_side(sides[1])) return false;

    *out_layout = (PictureLayout){
        .height_axis = height_axis,
        .size = {(int)sides[0], (int)sides[1]},
        .channels = (int)channels,
        .channels_last = channels_last,
    };
    return true;
}

static bool check_channel_values(const char *flag, const ChannelValues *given,
                                 const pteron_value_info *input, int channels) {
    if (given->count > 0 && input->dtype == PTERON_UINT8) {
        return FAIL("the model takes pixels as uint8, which cannot be normalized; leave out %s",
                    flag);
    }
    if (given->count > 1 && given->count != channels) {
        return FAIL("%s has %d values, but the model takes %d channel%s; give one value for each",
                    flag, given->count, channels, plural((uint64_t)channels));
    }
    return true;
}

static float channel_value(const ChannelValues *given, int channel, float otherwise) {
    return given->count == 0 ? otherwise : given->values[given->count == 1 ? 0 : channel];
}

/* The smallest size with the picture's proportions that covers `target`. */
static bool scale_to_cover(const char *path, Extent picture, Extent target, Extent *out_size) {
    int64_t height = (int64_t)picture.height * target.width / picture.width;
    int64_t width = (int64_t)picture.width * target.height / picture.height;
    if (height < target.height) height = target.height;
    if (width < target.width) width = target.width;
    if (!is_side(height) || !is_side(width)) {
        return FAIL("%s would be over %d pixels long once resized; crop it, or give --resize HxW",
                    path, PICTURE_MAX_SIDE);
    }
    *out_size = (Extent){(int)height, (int)width};
    return true;
}

static bool choose_resize(const char *path, Extent picture, const PictureOptions *options,
                          Extent input, Extent *out_size) {
    if (options->resize.width) {
        *out_size = options->resize;
        return true;
    }
    Extent target = options->crop.height ? options->crop : input;
    if (options->resize.height) target = (Extent){options->resize.height, options->resize.height};
    return scale_to_cover(path, picture, target, out_size);
}

static int smaller(int a, int b) {
    return a < b ? a : b;
}

static bool choose_crop(const char *path, Extent resized, const PictureOptions *options,
                        Extent input, Extent *out_crop) {
    Extent crop = options->crop;
    if (!crop.height) {
        crop = (Extent){smaller(resized.height, input.height), smaller(resized.width, input.width)};
    }
    if (crop.height > resized.height || crop.width > resized.width) {
        return FAIL("cannot crop %dx%d from %s, resized to %dx%d; raise --resize or lower --crop",
                    crop.height, crop.width, path, resized.height, resized.width);
    }
    *out_crop = crop;
    return true;
}

/* An odd margin rounds to even, as in torchvision. */
static size_t centered_start(int whole, int part) {
    return (size_t)lrint((whole - part) / 2.0);
}

static void copy_center(const Bitmap *image, Extent crop, bool channels_last,
                        const PictureOptions *options, pteron_tensor *tensor) {
    size_t top = centered_start(image->size.height, crop.height);
    size_t left = centered_start(image->size.width, crop.width);
    size_t width = (size_t)crop.width;
    size_t area = (size_t)crop.height * width;
    size_t channels = (size_t)image->channels;

    for (size_t channel = 0; channel < channels; channel++) {
        float mean = channel_value(&options->mean, (int)channel, 0);
        float deviation = channel_value(&options->deviation, (int)channel, 1);
        for (size_t pixel = 0; pixel < area; pixel++) {
            size_t from = (top + pixel / width) * (size_t)image->size.width + left + pixel % width;
            size_t to = channels_last ? pixel * channels + channel : channel * area + pixel;
            uint8_t level = image->pixels[from * channels + channel];
            if (tensor->dtype == PTERON_UINT8) {
                ((uint8_t *)tensor->data)[to] = level;
            } else {
                ((float *)tensor->data)[to] = ((float)level / 255 - mean) / deviation;
            }
        }
    }
}

static bool allocate_input(const pteron_value_info *input, const PictureLayout *layout, Extent crop,
                           pteron_tensor *out_tensor) {
    out_tensor->dtype = input->dtype == PTERON_UINT8 ? PTERON_UINT8 : PTERON_FLOAT32;
    out_tensor->rank = input->rank;
    memcpy(out_tensor->shape, input->shape, sizeof input->shape);
    if (input->rank == 4) out_tensor->shape[0] = 1;
    out_tensor->shape[layout->height_axis] = crop.height;
    out_tensor->shape[layout->height_axis + 1] = crop.width;
    return tensor_allocate(out_tensor);
}

bool picture_to_tensor(const char *path, Bytes file, const PictureOptions *options,
                       const pteron_value_info *input, pteron_tensor *out_tensor) {
    *out_tensor = (pteron_tensor){0};
    PictureLayout layout;
    if (!find_layout(input, &layout)) {
        return FAIL("%s is a picture, but the model takes %s %s there; give a .npy file", path,
                    pteron_dtype_name(input->dtype),
                    shape_text(input->shape, (int)input->rank).chars);
    }

    Bitmap image = {0};
    Extent resized = {0};
    Extent crop = {0};
    bool ok = check_channel_values("--mean", &options->mean, input, layout.channels) &&
              check_channel_values("--std", &options->deviation, input, layout.channels) &&
              bitmap_decode(path, file, layout.channels, &image) &&
              choose_resize(path, image.size, options, layout.size, &resized) &&
              choose_crop(path, resized, options, layout.size, &crop) &&
              bitmap_resize(&image, resized, options->filter) &&
              allocate_input(input, &layout, crop, out_tensor);
    if (ok) copy_center(&image, crop, layout.channels_last, options, out_tensor);
    free(image.pixels);
    return ok;
}
