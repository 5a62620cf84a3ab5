/* Sees the results of operators, by loading a method once more with those as further outputs. A
 * result that is an output is fused with nothing after it; all else runs as it always does.
 *
 * Importing a method gives the same graph each time, so results go by their place in its list. */
#pragma once

#include "runtime/objects.h"

typedef struct Target {
    pteron_device *device;
    pteron_program *program;
    uint32_t method;
    const pteron_tensor *inputs;
    size_t input_count;
    const bool *is_channels_last; /* by result; these are seen and given as [B, C, H, W] */
} Target;

/* A result that is given, in place of being computed. */
typedef struct Substitute {
    size_t result;
    pteron_tensor tensor;
} Substitute;

typedef struct Capture {
    LIST(size_t) results;
    LIST(Substitute) substitutes;

    const Target *target;
    pteron_tensor *outputs; /* the method's own */
    pteron_tensor *tensors; /* for each of `results`, as float32 or int32 */
    pteron_session *session;
    Arena arena;
} Capture;

/* Fills `tensors`. End the capture whether or not it ran. */
bool capture_run(Capture *capture, const Target *target, Error *error);
void capture_end(Capture *capture);

/* Sets, by origin, whether a capture of no results had a kernel that ends with that operator. */
bool find_kernel_ends(Capture *normal, bool *out_is_end, size_t origin_count);
