/* From tasks to dispatches: which kernel runs a primitive, in what variant, over what grid. */
#pragma once

#include "base/text.h"
#include "graph/graph.h"
#include "kernels/profile.h"
#include "kernels/tensor.h"

/* In an epilogue's expression, the operand that stands for the primitive's own value. */
enum { OPERAND_PRIMITIVE = MAX_OPERANDS };

/* What happens to each element that a kernel computes, on its way to memory. Element i of the
 * primitive's result, in row-major order, meets element i of each tensor here, whatever its shape.
 */
typedef struct Epilogue {
    Expression expression;
    Tensor operands[MAX_OPERANDS];
    int operand_count;
    Tensor result;
} Epilogue;

enum { MAX_TASK_INPUTS = 6 };

/* A primitive, and the maps that are fused after it. */
typedef struct Task {
    const Node *node; /* NULL if there are only maps */
    /* Its inputs, in the node's order, and by name. */
    union {
        Tensor inputs[MAX_TASK_INPUTS];
        Tensor x; /* the first, or only one */
        struct {
            Tensor left, right;
        } product; /* a convolution is one too */
        struct {
            Tensor image, weights;
        } pool;
        struct {
            Tensor queries, keys, values, mask, spans;
        } attention;
        struct {
            Tensor source, index;
        } gather;
        struct {
            Tensor values, index, order;
        } scatter;
        struct {
            Tensor sorted, values;
        } search;
        struct {
            Tensor values, weights;
        } cutoff;
        struct {
            Tensor real, imaginary;
        } fourier;
        struct {
            Tensor images, regions;
        } regions;
        struct {
            Tensor boxes, groups;
        } suppression;
    };
    int input_count;
    Tensor shape; /* of the primitive's result */
    Epilogue epilogue;
    Origins origins;
    int axis;         /* of a gather, whose tensors are in the order of its result's memory */
    bool is_wide;     /* it computes in 64 bits, and nothing is fused to it */
    const Node *norm; /* an RMS norm that it applies to its first input, with its last as gains */
} Task;

/* What is emitted at once: one task, or small maps that do not depend on one another. */
enum { MAX_BATCH = 6 };
typedef struct Batch {
    const Task *tasks[MAX_BATCH];
    int count;
} Batch;

/* A task for `node` whose epilogue only stores to `result`. */
Task task_storing(const Node *node, const Tensor *result, Origins origins);
int task_binding_count(const Task *task);
/* The width of the rows in which its kernel hands over elements; 0 if any will do. */
int64_t task_width(const Task *task);

/* Has the task do the work of `norm`, which makes its first input, if its kernel can. */
bool task_absorb_norm(Task *task, const Task *norm);
/* Whether each thread would write whole runs of `count` elements, aligned in memory. */
bool task_writes_runs(const Task *task, int count);
/* As it must, if the result's type is narrow. */
bool task_writes_whole_words(const Task *task);

/* Of a product or a convolution: how many right matrices it has. */
int64_t task_matrices(const Task *task);
/* How many rows of those share scales that must be applied to each weight; or 0. */
int64_t task_group_size(const Task *task);

/* A parameter that follows a number of the host: word = base + number * scale. */
typedef struct Patch {
    uint32_t word;
    Sym sym;
    int64_t base;
    int64_t scale;
    bool is_float; /* then it is the number itself */
    int part;      /* unless it is 0, the word is the first or second of the number in 64 bits */
} Patch;

void patch_apply(const Patch *patch, const Number *values, uint32_t *words);

/* For profiles. */
typedef struct Cost {
    uint64_t flops;
    uint64_t bytes;
    Origins payer; /* the primitive's own, without what is fused around it */
    pteron_dispatch_shapes shapes;
} Cost;

/* A run of workgroups, as the parameters of entry.wgsl give it. It is folded into two axes. */
typedef struct Grid {
    uint32_t width;
    uint32_t first_group;
    uint32_t end_group;
} Grid;

static inline Grid grid_of(uint32_t first_group, uint32_t count) {
    int64_t width = ceil_div(count, ceil_div(count, GPU_MAX_GROUPS_PER_AXIS));
    return (Grid){(uint32_t)width, first_group, first_group + count};
}

static inline void grid_fill(Grid grid, uint32_t out_sizes[2]) {
    out_sizes[0] = grid.width;
    out_sizes[1] = (uint32_t)ceil_div(grid.end_group - grid.first_group, grid.width);
}

typedef struct Dispatch {
    const char *kernel;
    const char *recipe; /* a template that expands to the shader, and names it in caches */
    bool uses_subgroups;
    bool is_in_halves; /* on matrix units */
    Storage *bindings[GPU_MAX_STORAGE_BINDINGS];
    int binding_count;
    unsigned writable;
    uint32_t first_word; /* of its parameters */
    uint32_t word_count;
    uint32_t grid_word; /* the first of those that hold the grid */
    Grid grid;
    int64_t turns; /* at most, of those loops in a thread that grow with the sizes */
    Origins origins;
    Cost cost;
    uint64_t work; /* about the most that it takes in any run, in flops */
} Dispatch;

/* A number that a plan was made for. */
typedef struct Assumption {
    Sym sym;
    int64_t value;
} Assumption;

/* Overrides the choice of variant, so that tests and tuning can reach each one. */
typedef struct Tuning {
    int tile; /* counted from 1 */
    int splits;
    int attention_tile;   /* counted from 1 */
    bool halves_operands; /* of products of any size */
} Tuning;

/* The dispatches of one plan, as they are emitted. */
typedef struct Emitter {
    Arena *arena;
    Error *error;
    const GpuInfo *gpu;
    const DeviceProfile *profile;
    Tuning tuning;
    const Symbols *symbols;
    const Number *values;
    Storage *status; /* the first word of the receipt */

    LIST(Dispatch) dispatches;
    LIST(uint32_t) words;
    LIST(Patch) patches;
    LIST(Assumption) assumptions;
    bool *is_assumed; /* for each Sym */
    Text fields;
    Text body;
} Emitter;

/* The live value of `sym`. The plan is then good only for runs in which it has that value. */
int64_t emitter_assume(Emitter *e, Sym sym);
/* A temporary; NULL on failure. */
Storage *emitter_storage(Emitter *e, DType dtype, int64_t count);
/* A row-major tensor in a temporary of its own. */
bool emitter_temporary(Emitter *e, DType dtype, const int64_t *sizes, int rank, Tensor *out_tensor);

/* How many of its first inputs it will round to halves, on matrix units. */
int task_rounds_inputs(const Emitter *e, const Task *task);
bool emit_maps(Emitter *e, const Batch *batch);
bool emit_task(Emitter *e, const Task *task);
/* Gives a batch's cost to its dispatches, which are those from `first` on. Its first task pays. */
bool note_costs(Emitter *e, const Batch *batch, size_t first);
