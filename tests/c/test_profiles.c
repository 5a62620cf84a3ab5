/* Profiles, and the choices that each makes, imposed on whatever adapter there is. */
#include <stdio.h>

#include "rig.h"

static DeviceProfile profile_named(const char *name, pteron_adapter_kind kind) {
    pteron_adapter_info adapter = {.kind = kind};
    (void)snprintf(adapter.name, sizeof adapter.name, "%s", name);
    return profile_of(&adapter);
}

TEST(a_family_is_known_by_its_native_name_and_by_a_browser_s) {
    int unknown = profile_named("", PTERON_ADAPTER_OTHER).most_sums;
    static const char *const NAMES[][2] = {{"Mali-G78", "arm valhall"},
                                           {"Adreno (TM) 740", "qualcomm adreno-7xx"},
                                           {"Intel(R) Iris(R) Xe Graphics", "intel gen-12lp"}};
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        int native = profile_named(NAMES[i][0], PTERON_ADAPTER_INTEGRATED).most_sums;
        assert_int_equal(native, profile_named(NAMES[i][1], PTERON_ADAPTER_OTHER).most_sums);
        assert_true(native < unknown);
    }
    assert_true(profile_named("Apple M2 Max", PTERON_ADAPTER_INTEGRATED).cores >
                profile_named("Apple M2", PTERON_ADAPTER_INTEGRATED).cores);
    assert_true(profile_named("Intel's emulator", PTERON_ADAPTER_SOFTWARE).is_cpu);
}

/* The column sums of a product: a tile, a split of the depth and a team to choose. */
TEST(every_profile_gives_the_same_sums) {
    enum { ROWS = 150, DEPTH = 700, COLS = 140 };
    const DeviceProfile profiles[] = {profile_named("NVIDIA H100", PTERON_ADAPTER_DISCRETE),
                                      profile_named("Apple M2", PTERON_ADAPTER_INTEGRATED),
                                      profile_named("Adreno (TM) 740", PTERON_ADAPTER_INTEGRATED),
                                      profile_named("Mali-G78", PTERON_ADAPTER_INTEGRATED)};
    pteron_device *device = *state;
    for (size_t i = 0; i < COUNT_OF(profiles); i++) {
        device->profile = profiles[i];
        Rig rig;
        rig_begin(&rig, state);
        Node *left = rig_fixed_input(&rig, COUNTED_SIZES(ROWS, DEPTH));
        Node *right = rig_fixed_input(&rig, COUNTED_SIZES(DEPTH, COLS));
        rig_compile(&rig, build_reduce(rig.g, build_matmul(rig.g, left, right), OP_ADD, 1U));

        pteron_tensor a = rig_random(&rig, COUNTED_SIZES(ROWS, DEPTH));
        pteron_tensor b = rig_random(&rig, COUNTED_SIZES(DEPTH, COLS));
        pteron_tensor y = rig_zeros(&rig, COUNTED_SIZES(1, COLS));
        for (int at = 0; at < ROWS * DEPTH; at++)
            for (int col = 0; col < COLS; col++)
                floats(y)[col] += floats(a)[at] * floats(b)[at % DEPTH * COLS + col];
        assert_true(rig_gives(&rig, (pteron_tensor[]){a, b}, &y, 0));
        rig_end(&rig);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_family_is_known_by_its_native_name_and_by_a_browser_s),
        cmocka_unit_test(every_profile_gives_the_same_sums),
    };
    return cmocka_run_group_tests(tests, open_device, close_device);
}
