#include "debug/outputs.h"

#include <math.h>
#include <string.h>

#include "base/shape_text.h"
#include "debug/difference.h"

/* FX keeps this name for the node that returns. */
static const char OUTPUT_NODE[] = "output";

uint32_t reference_output_count(const Reference *reference) {
    const StoredTensor *last = table_get(&reference->nodes, OUTPUT_NODE, strlen(OUTPUT_NODE));
    return last ? last->result + 1 : 0;
}

static bool are_alike(const pteron_tensor *a, const pteron_tensor *b) {
    return dtype_is_float((DType)a->dtype) == dtype_is_float((DType)b->dtype) &&
           a->rank == b->rank && memcmp(a->shape, b->shape, a->rank * sizeof *a->shape) == 0;
}

static bool fail_unlike(uint32_t index, const pteron_tensor *got, const pteron_tensor *expected,
                        Error *error) {
    return FAIL(error, ARGUMENT,
                "output %u is %s %s, and in the reference %s %s; make the reference from the model "
                "that was exported",
                index, dtype_name((DType)got->dtype), shape_text(got->shape, (int)got->rank).chars,
                dtype_name((DType)expected->dtype),
                shape_text(expected->shape, (int)expected->rank).chars);
}

static ComparedOutput measure(uint32_t index, const pteron_tensor *got,
                              const pteron_tensor *expected, OutputRules rules) {
    double tolerance = tolerance_for((DType)got->dtype, rules.tolerance);
    if (tolerance) tolerance = fmax(tolerance, rules.rounding);
    ComparedOutput output = {
        index, {.rank = got->rank, .difference = difference_between(got, expected, tolerance)}};
    memcpy(output.value.shape, got->shape, sizeof output.value.shape);
    return output;
}

bool compare_outputs(const Capture *run, const Reference *reference, OutputRules rules,
                     Arena *arena, ComparedOutputs *out_outputs, Error *error) {
    const pteron_method_info *method = &run->target->program->methods[run->target->method];
    uint32_t count = reference_output_count(reference);
    if (count > method->output_count)
        return !rules.must_fit ||
               FAIL(error, ARGUMENT,
                    "the reference has %u outputs, and the method %zu; make the reference from the "
                    "model that was exported",
                    count, method->output_count);

    /* The new values of inputs that the model changes come before its own outputs. */
    uint32_t first = (uint32_t)method->output_count - count;
    bool ok = true;
    for (uint32_t i = first; ok && i < method->output_count; i++) {
        const StoredTensor *stored = reference_find(reference, OUTPUT_NODE, i - first);
        if (!stored || method->outputs[i].kind != PTERON_VALUE_TENSOR) continue;
        const pteron_tensor *got = &run->outputs[i];
        Arena scratch = {0};
        pteron_tensor expected;
        ok = reference_read(reference, stored, &scratch, &expected, error);
        if (ok && are_alike(got, &expected))
            ok = LIST_PUSH(arena, out_outputs, measure(i, got, &expected, rules));
        else if (ok && rules.must_fit)
            ok = fail_unlike(i, got, &expected, error);
        arena_free(&scratch);
    }
    return ok;
}
