#include "kernels/profile.h"

#include <string.h>

#include "base/numbers.h"

#define GFLOP UINT64_C(1000000000)
#define KIND(name) (1U << PTERON_ADAPTER_##name)
#define ANY_KIND (~0U)

/* The first row that fits is taken. JavaScript gives no kind, and a browser names the vendor in
 * lower case. */
static const struct {
    unsigned kinds;
    const char *name; /* or a part of it */
    DeviceProfile profile;
} ROWS[] = {
    {KIND(SOFTWARE), "", {16, 64, GFLOP / 5, .is_cpu = true}},
    {KIND(DISCRETE), "Intel", {32, 32, 100 * GFLOP}},
    {KIND(DISCRETE), "AMD", {64, 64, 200 * GFLOP}},
    {KIND(DISCRETE),
     "NVIDIA",
     {132, 64, 200 * GFLOP, .has_fast_matrices = true, .reports_killed_work = true}},
    {KIND(DISCRETE), "", {128, 64, 200 * GFLOP}},
    {KIND(OTHER), "NVIDIA", {64, 64, 50 * GFLOP, .has_fast_matrices = true}},
    {KIND(OTHER), "nvidia", {64, 64, 50 * GFLOP, .has_fast_matrices = true}},
    {KIND(OTHER), "amd", {32, 64, 20 * GFLOP}},
    {ANY_KIND, " Ultra", {64, 64, 200 * GFLOP}}, /* Apple's */
    {ANY_KIND, " Max", {32, 64, 100 * GFLOP}},
    {ANY_KIND, "Intel", {16, 32, 20 * GFLOP}},
    {ANY_KIND, "intel", {16, 32, 20 * GFLOP}},
    {ANY_KIND, "Adreno", {8, 32, 10 * GFLOP}},
    {ANY_KIND, "qualcomm", {8, 32, 10 * GFLOP}},
    {ANY_KIND, "Mali", {8, 16, 10 * GFLOP}},
    {ANY_KIND, "arm ", {8, 16, 10 * GFLOP}},
    {ANY_KIND, "", {16, 64, 20 * GFLOP}},
};

DeviceProfile profile_of(const pteron_adapter_info *adapter) {
    size_t i = 0;
    while (!(ROWS[i].kinds >> adapter->kind & 1U) || !strstr(adapter->name, ROWS[i].name))
        i++;
    return ROWS[i].profile;
}
