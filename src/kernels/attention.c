#include "kernels/emitters.h"

enum { BATCH, TIME, HEADS, WIDTH };
enum { THREADS = 128, MAX_SPLITS = 32, MOST_STEP_QUERIES = 8 };

typedef struct Attention {
    int64_t queries; /* that share one head of keys */
    bool is_step;    /* whether they are few enough for attention_step.wgsl */
    int lanes;       /* of a team */
    int keys_per_thread;
    int blocks_per_group;
    int64_t groups_per_head;
    int64_t groups; /* for each split */
    int64_t splits;
    int64_t keys_per_split;
} Attention;

/* Of attention.wgsl: the queries and weights of each block, the partial sums and the exchange. */
static int64_t workgroup_bytes(int blocks, int64_t width) {
    return 16 * (blocks * (4 * ceil_div(width, 4) + THREADS) + (int64_t)(4 + 1) * THREADS);
}

/* The grid is that of a full cache, so that a new position changes only a parameter. */
static Attention arrange(const Emitter *e, const Task *task) {
    const int64_t *q = task->inputs[0].sizes;
    const int64_t *k = task->inputs[1].sizes;
    int64_t filling = threads_to_fill(e->profile) / THREADS;
    Attention a = {.queries = q[TIME] * q[HEADS] / k[HEADS], .blocks_per_group = 1};
    int64_t blocks = q[BATCH] * k[HEADS] * ceil_div(a.queries, 4);
    if (a.queries > 4 && blocks >= filling && q[WIDTH] <= MAX_HEAD_WIDTH / 2 &&
        workgroup_bytes(2, q[WIDTH]) <= e->gpu->workgroup_bytes)
        a.blocks_per_group = 2;
    a.groups_per_head = ceil_div(a.queries, (int64_t)4 * a.blocks_per_group);
    a.groups = q[BATCH] * k[HEADS] * a.groups_per_head;

    int64_t quads = ceil_div(MAX(q[WIDTH], tensor_width(&task->shape)), 4);
    a.is_step = e->gpu->adapter.subgroups && a.queries <= MOST_STEP_QUERIES && quads <= THREADS / 4;
    a.lanes = a.is_step ? power_of_two_at_least(quads, THREADS) : THREADS;

    a.keys_per_thread = e->profile->is_cpu ? 2 : 8;
    int64_t keys_per_round = a.is_step ? a.keys_per_thread * THREADS / a.lanes : THREADS;
    int64_t rounds = MAX(ceil_div(k[TIME], keys_per_round), 1);
    int64_t wanted = MAX(1, MIN(filling / 2 / a.groups, MAX_SPLITS));
    a.keys_per_split = keys_per_round * ceil_div(rounds, wanted);
    a.splits = ceil_div(rounds * keys_per_round, a.keys_per_split);
    return a;
}

/* What a query whose keys are all masked divides its sums of 0 by. */
static void add_total_if_masked(Shader *s, const Node *node) {
    shader_number(s, "total_if_masked", number_real(node->attention.gives_nan ? 0 : 1), true);
}

/* `statistics` is NULL unless the keys are split. */
static bool emit_splits(Emitter *e, const Task *task, const Task *delivery, const Attention *a,
                        const Tensor *statistics) {
    const Node *node = task->node;
    const int64_t *q = task->inputs[0].sizes;
    const int64_t *v = task->inputs[2].sizes;
    Shader s = shader_begin(e, delivery, a->is_step ? "attention_step" : "attention");
    shader_input(&s, "q", &task->inputs[0], q[WIDTH], FOUR_LANES);
    shader_input(&s, "k", &task->inputs[1], q[WIDTH], FOUR_LANES);
    shader_input(&s, "v", &task->inputs[2], v[WIDTH], FOUR_LANES);
    if (task->input_count > 3) shader_input(&s, "mask", &task->inputs[3], v[TIME], ONE_LANE);
    if (statistics) shader_output(&s, "store_statistics", statistics, 4, FOUR_LANES);

    shader_constant(&s, "BLOCKS", a->blocks_per_group);
    shader_constant(&s, "KEY_QUADS", MAX(ceil_div(q[WIDTH], 4), 1));
    shader_constant(&s, "VALUE_QUADS", ceil_div(v[WIDTH], 4));
    shader_constant(&s, "IS_RAGGED", q[WIDTH] % 4 || q[WIDTH] == 0);
    shader_constant(&s, "IS_CAUSAL", node->attention.is_causal);
    shader_constant(&s, "IS_SPLIT", statistics != NULL);
    shader_constant(&s, "HAS_MASK", task->input_count > 3);
    shader_constant(&s, "MASK_REPLACES", node->attention.mask_replaces);
    shader_constant(&s, "KEYS", a->keys_per_thread);
    shader_team(&s, a->lanes, 1);
    shader_symbol(&s, "scale", node->attention.scale, true);
    shader_symbol(&s, "position", node->attention.position, false);
    add_total_if_masked(&s, node);
    shader_u32(&s, "times", q[TIME]);
    shader_u32(&s, "keys", v[TIME]);
    shader_u32(&s, "key_heads", v[HEADS]);
    shader_u32(&s, "key_width", q[WIDTH]);
    shader_u32(&s, "sharing", q[HEADS] / v[HEADS]);
    shader_u32(&s, "queries", a->queries);
    shader_u32(&s, "blocks", a->groups_per_head);
    shader_u32(&s, "splits", a->splits);
    shader_u32(&s, "keys_per_split", a->keys_per_split);
    shader_epilogue(&s, v[WIDTH], FOUR_LANES);
    s.dispatch.turns = a->keys_per_split;
    return shader_dispatch(&s, THREADS, a->groups * a->splits);
}

static bool emit_merge(Emitter *e, const Task *task, const Attention *a, const Tensor *sums,
                       const Tensor *statistics) {
    const int64_t *sizes = task->shape.sizes;
    int64_t quads_per_row = ceil_div(sizes[WIDTH], 4);
    int64_t quads = product_of(sizes, WIDTH) * quads_per_row;
    int lanes = power_of_two_at_least(a->splits, MAX_SPLITS);
    Shader s = shader_begin(e, task, "attention_merge");
    shader_team(&s, lanes, 1);
    shader_input(&s, "sums", sums, sizes[WIDTH], FOUR_LANES);
    shader_input(&s, "statistics", statistics, 4, FOUR_LANES);
    if (task->node->attention.is_causal)
        shader_symbol(&s, "position", task->node->attention.position, false);
    else
        shader_u32(&s, "position", task->inputs[1].sizes[TIME]);
    add_total_if_masked(&s, task->node);
    shader_u32(&s, "times", sizes[TIME]);
    shader_u32(&s, "heads", sizes[HEADS]);
    shader_u32(&s, "splits", a->splits);
    shader_u32(&s, "keys_per_split", a->keys_per_split);
    shader_u32(&s, "quads_per_row", quads_per_row);
    shader_u32(&s, "quads", quads);
    shader_epilogue(&s, sizes[WIDTH], FOUR_LANES);
    return shader_dispatch(&s, THREADS, ceil_div(quads, THREADS / lanes));
}

bool emit_attention(Emitter *e, const Task *task) {
    int64_t width = tensor_width(&task->shape);
    if (MAX(width, tensor_width(&task->inputs[0])) > MAX_HEAD_WIDTH)
        return FAIL(
            e->error, UNSUPPORTED,
            "attention heads are wider than %d; export without the fused attention operator",
            MAX_HEAD_WIDTH);
    Attention a = arrange(e, task);
    if (a.splits == 1) return emit_splits(e, task, task, &a, NULL);

    int64_t rows = tensor_count(&task->shape) / width * a.splits;
    Tensor sums;
    Tensor statistics;
    TRY(emitter_temporary(e, DTYPE_F32, (int64_t[]){rows, width}, 2, &sums) &&
        emitter_temporary(e, DTYPE_F32, (int64_t[]){rows, 4}, 2, &statistics));
    Task partial = task_storing(task->node, &sums, task->node->origins);
    return emit_splits(e, task, &partial, &a, &statistics) &&
           emit_merge(e, task, &a, &sums, &statistics);
}
