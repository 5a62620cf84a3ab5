/* From a picture to a model's input, as torchvision's Resize, CenterCrop, ToTensor and Normalize.
 */
#pragma once

#include "bitmap.h"
#include "pteron.h"

enum { PICTURE_MAX_SIDE = 16384, PICTURE_MAX_CHANNELS = 4 };

typedef struct ChannelValues {
    float values[PICTURE_MAX_CHANNELS];
    int count; /* 0 for the default; a single value serves every channel */
} ChannelValues;

/* Zero means the default. */
typedef struct PictureOptions {
    Extent resize; /* without a width, the height is the length of the shorter side */
    Extent crop;
    ResizeFilter filter;
    ChannelValues mean;
    ChannelValues deviation;
} PictureOptions;

/* Whether the file begins as a PNG or a JPEG does. */
bool picture_recognize(Bytes file);

/* Makes a batch of one for `input`. The tensor's data is the caller's to free. */
bool picture_to_tensor(const char *path, Bytes file, const PictureOptions *options,
                       const pteron_value_info *input, pteron_tensor *out_tensor);
