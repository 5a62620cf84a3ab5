/* What WebGPU does not say of a device, and kernels are chosen by. Results do not depend on it. */
#pragma once

#include "gpu/gpu.h"

enum { THREADS_PER_CORE = 512 };

typedef struct DeviceProfile {
    int cores;     /* each is kept busy by THREADS_PER_CORE */
    int most_sums; /* that a thread can keep in registers, beside its operands */
    /* The most flops for one submit: about a tenth of a second's worth. macOS can kill a submit
     * after a few tenths, and Windows after two seconds. */
    uint64_t submit_work;
    bool has_fast_matrices;   /* if it offers any */
    bool reports_killed_work; /* as the loss of the device, so that receipts need no marks */
    bool is_cpu; /* which waits little for memory, and long for barriers and its compiler */
} DeviceProfile;

DeviceProfile profile_of(const pteron_adapter_info *adapter);

static inline int64_t threads_to_fill(const DeviceProfile *profile) {
    return (int64_t)profile->cores * THREADS_PER_CORE;
}

/* `work` counts a kernel's multiplications of quads. */
static inline bool avoids_barriers(const DeviceProfile *profile, int64_t work) {
    return profile->is_cpu && work >= 1 << 20;
}
