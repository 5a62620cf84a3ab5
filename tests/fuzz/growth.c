/* Ten times the graph takes about ten times the time and memory, for each shape of graph that could
 * tempt some step into a search. Any arguments are .pte files to measure as well. */
#include "cost.h"
#include "require.h"

enum { GROWTH = 4, TRIES = 3 };

static int32_t image(Draft *d) {
    return draft_tensor(d, (FileTensor){DTYPE_F32, 4, {1, 1, 1, 1}, .is_dynamic = true});
}

static int32_t constant(Draft *d, int rank, const int64_t *sizes) {
    FileTensor tensor = {DTYPE_F32, rank, .has_data = true};
    for (int i = 0; i < rank; i++)
        tensor.sizes[i] = sizes[i];
    return draft_tensor(d, tensor);
}

static int32_t pair(Draft *d, int64_t value) {
    return draft_list(d, INDICES(draft_int(d, value), draft_int(d, value)));
}

static int32_t norm_relu_conv(Draft *d, int32_t x, int64_t from, int64_t to, int64_t kernel) {
    int32_t small = draft_value(d, (FileValue){FILE_REAL, .real = 1e-5});
    int32_t normal = image(d);
    int32_t unused = draft_vector_result(d);
    draft_call(d, "aten::_native_batch_norm_legit_no_training.out",
               INDICES(x, constant(d, 1, &from), constant(d, 1, &from), constant(d, 1, &from),
                       constant(d, 1, &from), small, small,
                       draft_list(d, INDICES(normal, unused, unused))));
    x = draft_call(d, "aten::relu.out", INDICES(normal, image(d)));
    return draft_call(d, "aten::convolution.out",
                      INDICES(x, constant(d, 4, (int64_t[]){to, from, kernel, kernel}),
                              draft_value(d, (FileValue){.kind = FILE_NONE}), pair(d, 1),
                              pair(d, kernel / 2), pair(d, 1), draft_int(d, 0), pair(d, 0),
                              draft_int(d, 1), image(d)));
}

static int32_t join(Draft *d, Indices parts, int64_t axis, int32_t result) {
    return draft_call(d, "aten::cat.out",
                      INDICES(draft_list(d, parts), draft_int(d, axis), result));
}

/* The blocks of densenet161, `count` times over, with thin layers so that weights count little. */
static void densenets(Draft *d, int32_t count) {
    static const uint32_t LAYERS[] = {6, 12, 36, 24};
    FileTensor input = {DTYPE_F32, 4, .sizes = {1, GROWTH, 14, 14}};
    int32_t features[1 + 36] = {draft_input(d, draft_tensor(d, input))};
    for (int32_t block = 0; block < 4 * count; block++) {
        for (uint32_t known = 1;; known++) {
            int32_t x = join(d, (Indices){features, known}, 1, image(d));
            if (known > LAYERS[block % 4]) {
                features[0] = norm_relu_conv(d, x, GROWTH * known, GROWTH, 1);
                break;
            }
            x = norm_relu_conv(d, x, GROWTH * known, 4 * GROWTH, 1);
            features[known] = norm_relu_conv(d, x, 4 * GROWTH, GROWTH, 3);
        }
    }
    draft_output(d, features[0]);
}

static int32_t apply(Draft *d, const char *name, int32_t x) {
    return draft_call(d, name, INDICES(x, draft_vector_result(d)));
}

static int32_t softmax(Draft *d, int32_t x) {
    return draft_call(d, "aten::_softmax.out",
                      INDICES(x, draft_int(d, 0), draft_int(d, 0), draft_vector_result(d)));
}

static int32_t add(Draft *d, int32_t a, int32_t b, int32_t result) {
    return draft_call(d, "aten::add.out", INDICES(a, b, draft_int(d, 1), result));
}

static void branches(Draft *d, int32_t count) {
    int32_t never = draft_value(d, (FileValue){.kind = FILE_BOOL});
    int32_t flag = draft_input(d, draft_value(d, (FileValue){.kind = FILE_BOOL}));
    int32_t x = draft_vector_input(d, 4);
    while (count--) {
        int32_t y = draft_vector_result(d);
        draft_jump(d, flag, d->instructions.count + 3);
        draft_call(d, "aten::relu.out", INDICES(x, y));
        draft_jump(d, never, d->instructions.count + 2);
        x = draft_call(d, "aten::neg.out", INDICES(x, y));
    }
    draft_output(d, x);
}

static void states(Draft *d, int32_t count) {
    int32_t x = draft_vector_input(d, 4);
    for (uint64_t i = 0; i < (uint64_t)count; i++) {
        FileTensor planned = {DTYPE_F32, 1, {4}, .is_planned = true, 1, .arena_offset = 16 * i};
        x = add(d, x, draft_tensor(d, planned), draft_tensor(d, planned));
    }
    draft_output(d, x);
}

static void nested_concats(Draft *d, int32_t count) {
    int32_t part = draft_vector_input(d, 1);
    int32_t x = part;
    while (count--)
        x = join(d, INDICES(x, part), 0, draft_vector_result(d));
    draft_output(d, x);
}

/* Each view is read, and is the source of the next. */
static void chained_views(Draft *d, int32_t count) {
    int32_t view = constant(d, 1, &(int64_t){4});
    int32_t axes = draft_list(d, INDICES(draft_int(d, 0)));
    int32_t x = draft_vector_input(d, 4);
    while (count--) {
        view = draft_call(d, "aten::flip.out", INDICES(view, axes, draft_vector_result(d)));
        x = add(d, x, view, draft_vector_result(d));
    }
    draft_output(d, x);
}

/* As in training, the way back reads all that the way forward made. */
static void live_tensors(Draft *d, int32_t count) {
    int32_t *kept = ARENA_NEW(&d->arena, int32_t, (size_t)count);
    REQUIRE(kept);
    int32_t x = draft_vector_input(d, 4);
    for (int32_t i = 0; i < count; i++)
        x = kept[i] = softmax(d, x);
    while (count--)
        x = add(d, apply(d, "aten::neg.out", x), kept[count], draft_vector_result(d));
    draft_output(d, x);
}

static const struct {
    const char *name;
    Author author;
    int32_t size;
} GRAPHS[] = {
    {"densenet161", densenets, 1},
    {"branches", branches, 3000},
    {"states", states, 3000},
    {"nested concats", nested_concats, 3000},
    {"chained views", chained_views, 3000},
    {"live tensors", live_tensors, 3000},
};

static HostCost report(const char *name, HostCost cost) {
    printf("%-16s %9zu %9.3f %8.1f %s\n", name, cost.operators, cost.seconds, cost.megabytes,
           cost.error.message);
    return cost;
}

static HostCost least_cost(Author author, int32_t size) {
    HostCost least = cost_of_draft(author, size);
    for (int i = 1; i < TRIES; i++) {
        HostCost cost = cost_of_draft(author, size);
        if (cost.seconds < least.seconds) least = cost;
    }
    return least;
}

int main(int argc, char **argv) {
    bool all_hold = true;
    printf("%-16s %9s %9s %8s\n", "Graph", "operators", "seconds", "MB");
    for (size_t i = 0; i < COUNT_OF(GRAPHS); i++) {
        HostCost small = report(GRAPHS[i].name, least_cost(GRAPHS[i].author, GRAPHS[i].size));
        HostCost large = report("  ten times", least_cost(GRAPHS[i].author, 10 * GRAPHS[i].size));
        /* A large graph loses something to the caches, but a search would take a hundred times. */
        bool holds = !error_is_set(&small.error) && !error_is_set(&large.error) &&
                     large.seconds < 25 * small.seconds && large.megabytes < 15 * small.megabytes;
        if (!holds) puts("FAILED");
        all_hold &= holds;
    }
    for (int i = 1; i < argc; i++)
        all_hold &= report(argv[i], cost_of_file(argv[i])).error.status == PTERON_OK;
    return !all_hold;
}
