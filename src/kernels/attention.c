/* Flash attention: an online softmax over blocks of keys, which stores no scores. */
#include "kernels/attention_tiles.h"
#include "kernels/emitters.h"

enum { BATCH, TIME, HEADS, WIDTH };
enum { THREADS = 128, STEP_KEYS = 2, MOST_STEP_QUERIES = 8, WIDEST_IN_TWO_BLOCKS = 128 };
enum { WIDE_STEP_BYTES = 32 << 10 }; /* that attention_step.wgsl declares with twice the threads */

typedef struct Attention {
    AttentionSizes sizes;
    const AttentionTile *tile; /* NULL unless there are queries enough for attention_tiles.wgsl */
    bool is_step;              /* whether they are few enough for attention_step.wgsl */
    int threads;               /* unless there is a tile */
    int lanes;                 /* of a team */
    int keys_per_thread;
    int blocks_per_group;
    int64_t groups_per_head;
    int64_t splits;
    int64_t keys_per_round;
    int64_t keys_per_split; /* of a full cache */
} Attention;

static void split_keys(Attention *a, int64_t keys_per_round, int64_t wanted) {
    int64_t rounds = MAX(ceil_div(a->sizes.keys, keys_per_round), 1);
    a->keys_per_round = keys_per_round;
    a->keys_per_split = keys_per_round * ceil_div(rounds, wanted);
    a->splits = ceil_div(rounds * keys_per_round, a->keys_per_split);
}

static void arrange_few_queries(const Emitter *e, Attention *a, int64_t width) {
    int64_t queries = a->sizes.queries;
    int64_t filling = threads_to_fill(e->profile) / THREADS;
    int64_t blocks = a->sizes.heads * ceil_div(queries, 4);
    int64_t quads = MAX(a->sizes.key_quads, a->sizes.value_quads);
    a->is_step = e->gpu->adapter.subgroups && queries <= MOST_STEP_QUERIES && quads <= THREADS / 4;
    /* A group of attention_step.wgsl has room for one block. */
    bool takes_two =
        !a->is_step && queries > 4 && blocks >= filling && width <= WIDEST_IN_TWO_BLOCKS;
    a->blocks_per_group = takes_two ? 2 : 1;
    a->groups_per_head = ceil_div(queries, (int64_t)4 * a->blocks_per_group);

    a->lanes = a->is_step ? power_of_two_at_least(quads, THREADS) : THREADS;
    /* A step's time is that of one thread's chain of instructions, so more threads take fewer keys.
     */
    bool has_room = e->gpu->workgroup_bytes >= WIDE_STEP_BYTES &&
                    e->gpu->most_threads >= STEP_KEYS * THREADS && !e->profile->is_cpu;
    a->threads = a->is_step && has_room ? STEP_KEYS * THREADS : THREADS;
    a->keys_per_thread = STEP_KEYS * THREADS / a->threads;
    int64_t wanted = filling / 2 / (a->sizes.heads * a->groups_per_head);
    split_keys(a, a->is_step ? STEP_KEYS * THREADS / a->lanes : THREADS,
               MAX(1, MIN(wanted, MAX_ATTENTION_SPLITS)));
}

/* The grid is that of a full cache, so that a new position changes only a parameter. */
static Attention arrange(const Emitter *e, const Task *task) {
    const int64_t *q = task->attention.queries.sizes;
    const int64_t *v = task->attention.values.sizes;
    Attention a = {{q[BATCH] * v[HEADS], q[TIME] * q[HEADS] / v[HEADS], v[TIME],
                    MAX(ceil_div(q[WIDTH], 4), 1), ceil_div(v[WIDTH], 4),
                    task->node->allows_half ? ARITHMETIC_HALF : ARITHMETIC_PRECISE,
                    task->node->attention.is_causal}};
    if (task->node->attention.cap != SYM_ZERO) a.sizes.roughest = ARITHMETIC_PLAIN;
    int64_t splits;
    a.tile = choose_attention_tile(a.sizes, e, &splits);
    if (a.tile) {
        a.groups_per_head = ceil_div(a.sizes.queries, attention_tile_queries(a.tile));
        split_keys(&a, attention_tile_keys(a.tile), splits);
    } else {
        arrange_few_queries(e, &a, q[WIDTH]);
    }
    return a;
}

bool attention_is_in_halves(const Emitter *e, const Task *task) {
    const AttentionTile *tile = arrange(e, task).tile;
    return tile && tile->arithmetic == ARITHMETIC_HALF;
}

/* These return the count of threads. */
static int describe_tile(Shader *s, const AttentionTile *tile, int64_t value_quads) {
    int threads = tile->threads_x * tile->threads_y;
    shader_constant(s, "THREADS_X", tile->threads_x);
    shader_constant(s, "THREADS_Y", tile->threads_y);
    shader_constant(s, "BLOCKS", tile->blocks);
    shader_constant(s, "KEYS", tile->keys);
    shader_constant(s, "QUADS", ceil_div(value_quads, tile->threads_x));
    shader_constant(s, "STEP", tile->step);
    shader_constant(s, "VALUE_STEP", tile->value_step);
    shader_constant(s, "QUERY_LOADS", attention_tile_queries(tile) * tile->step / threads);
    shader_constant(s, "KEY_LOADS", attention_tile_keys(tile) * tile->step / threads);
    shader_constant(s, "VALUE_LOADS", tile->value_step / tile->threads_y);
    shader_constant(s, "SHARED_QUADS", attention_tile_shared_quads(tile, value_quads));
    shader_team(s, tile->threads_x, 1);
    return threads;
}

static int describe_fragments(Shader *s, const Task *task, const Attention *a) {
    static const char *const NAMES[][4] = {
        {"KEY_FRAGMENTS", "KEY_LANES", "KEY_LOADS", "KEYS_ARE_HALF"},
        {"VALUE_FRAGMENTS", "VALUE_LANES", "VALUE_LOADS", "VALUES_ARE_HALF"}};
    const AttentionTile *tile = a->tile;
    int size = (int)s->e->gpu->matrix_size;
    int subgroup = (int)s->e->gpu->most_subgroup_size;
    int threads = attention_tile_queries(tile) / tile->blocks / size * subgroup;
    for (int i = 0; i < 2; i++) {
        const Tensor *x = &task->inputs[ATTENTION_KEYS + i];
        int64_t fragments = MAX(ceil_div(tensor_width(x), size), 1);
        int lanes = power_of_two_at_least(fragments * size / 4, threads);
        shader_constant(s, NAMES[i][0], fragments);
        shader_constant(s, NAMES[i][1], lanes);
        shader_constant(s, NAMES[i][2], ceil_div(attention_tile_keys(tile), threads / lanes));
        shader_constant(s, NAMES[i][3],
                        tile->arithmetic == ARITHMETIC_HALF && tensor_is_halves(x) &&
                            tensor_has_vectors(x, tensor_width(x), 4));
    }
    shader_constant(s, "IS_PRECISE", tile->arithmetic == ARITHMETIC_PRECISE);
    shader_constant(s, "BLOCKS", tile->blocks);
    shader_constant(s, "BLOCK_FRAGMENTS", attention_tile_keys(tile) / size);
    shader_constant(s, "PART_QUADS", size * size / 4 / subgroup);
    shader_u32(s, "value_width", tensor_width(&task->shape));
    return threads;
}

static int describe_teams(Shader *s, const Attention *a) {
    shader_constant(s, "BLOCKS", a->blocks_per_group);
    shader_constant(s, "KEYS", a->keys_per_thread);
    shader_team(s, a->lanes, 1);
    return a->threads;
}

/* What a query whose keys are all masked divides its sums of 0 by. */
static void add_total_if_masked(Shader *s, const Node *node) {
    shader_number(s, "total_if_masked", number_real(node->attention.gives_nan ? 0 : 1), true);
}

/* The parameters of attention_split.wgsl. */
static void describe_splits(Shader *s, const Task *task, const Attention *a) {
    const Node *node = task->node;
    shader_constant(s, "IS_CAUSAL", node->attention.is_causal);
    if (node->attention.is_causal)
        shader_symbol(s, "position", node->attention.position, false);
    else
        shader_u32(s, "position", a->sizes.keys);
    shader_u32(s, "times", task->shape.sizes[TIME]);
    shader_u32(s, "keys", a->sizes.keys);
    shader_u32(s, "splits", a->splits);
    shader_u32(s, "keys_per_round", a->keys_per_round);
    shader_u32(s, "keys_per_split", a->keys_per_split);
}

/* `statistics` is NULL unless the keys are split. */
static bool emit_splits(Emitter *e, const Task *task, const Task *delivery, const Attention *a,
                        const Tensor *statistics) {
    const Node *node = task->node;
    const int64_t *q = task->attention.queries.sizes;
    const int64_t *v = task->attention.values.sizes;
    bool is_on_units = a->tile && a->tile->arithmetic != ARITHMETIC_PLAIN;
    bool has_mask = task->input_count > ATTENTION_MASK;
    bool has_spans = task->input_count > ATTENTION_SPANS;
    const char *kernel = a->tile ? "attention_tiles" : a->is_step ? "attention_step" : "attention";
    Shader s = shader_begin(e, delivery, is_on_units ? "attention_units" : kernel);
    if (is_on_units) shader_enable_matrices(&s);
    shader_input(&s, "q", &task->attention.queries, q[WIDTH], VEC4);
    shader_input(&s, "k", &task->attention.keys, q[WIDTH], VEC4);
    shader_input(&s, "v", &task->attention.values, v[WIDTH], VEC4);
    if (has_mask)
        shader_input(&s, "mask", &task->attention.mask, v[TIME], is_on_units ? VEC4 : SCALAR);
    if (has_spans) shader_input(&s, "spans", &task->attention.spans, 4, VEC4);
    if (statistics) shader_output(&s, "store_statistics", statistics, 4, VEC4);

    int threads = is_on_units ? describe_fragments(&s, task, a)
                  : a->tile   ? describe_tile(&s, a->tile, a->sizes.value_quads)
                              : describe_teams(&s, a);
    shader_constant(&s, "KEY_QUADS", a->sizes.key_quads);
    shader_constant(&s, "VALUE_QUADS", a->sizes.value_quads);
    shader_constant(&s, "SHARING", q[HEADS] / v[HEADS]);
    shader_constant(&s, "IS_RAGGED", q[WIDTH] % 4 || q[WIDTH] == 0 || v[WIDTH] % 4);
    shader_constant(&s, "IS_SPLIT", statistics != NULL);
    shader_constant(&s, "HAS_MASK", has_mask);
    shader_constant(&s, "HAS_SPANS", has_spans);
    shader_constant(&s, "MASK_REPLACES", node->attention.mask_replaces);
    shader_symbol(&s, "scale", node->attention.scale, true);
    shader_constant(&s, "IS_CAPPED", node->attention.cap != SYM_ZERO);
    shader_symbol(&s, "cap", node->attention.cap, true);
    describe_splits(&s, task, a);
    add_total_if_masked(&s, node);
    shader_u32(&s, "key_stride", task->attention.keys.strides[TIME]);
    shader_u32(&s, "value_stride", task->attention.values.strides[TIME]);
    shader_u32(&s, "key_heads", v[HEADS]);
    shader_u32(&s, "key_width", q[WIDTH]);
    shader_u32(&s, "queries", a->sizes.queries);
    shader_u32(&s, "blocks", a->groups_per_head);
    shader_epilogue(&s, v[WIDTH], VEC4);
    s.dispatch.is_in_halves = is_on_units && a->tile->arithmetic == ARITHMETIC_HALF;
    s.dispatch.turns = a->keys_per_split;
    return shader_dispatch(&s, threads, a->sizes.heads * a->groups_per_head * a->splits);
}

static bool emit_merge(Emitter *e, const Task *task, const Attention *a, const Tensor *sums,
                       const Tensor *statistics) {
    const int64_t *sizes = task->shape.sizes;
    int64_t quads_per_row = ceil_div(sizes[WIDTH], 4);
    int64_t quads = product_of(sizes, WIDTH) * quads_per_row;
    int lanes = power_of_two_at_least(a->splits, MAX_ATTENTION_SPLITS);
    Shader s = shader_begin(e, task, "attention_merge");
    shader_team(&s, lanes, 1);
    shader_input(&s, "sums", sums, sizes[WIDTH], VEC4);
    shader_input(&s, "statistics", statistics, 4, VEC4);
    describe_splits(&s, task, a);
    add_total_if_masked(&s, task->node);
    shader_u32(&s, "heads", sizes[HEADS]);
    shader_u32(&s, "quads_per_row", quads_per_row);
    shader_u32(&s, "quads", quads);
    shader_epilogue(&s, sizes[WIDTH], VEC4);
    return shader_dispatch(&s, THREADS, ceil_div(quads, THREADS / lanes));
}

bool emit_attention(Emitter *e, const Task *task) {
    int64_t width = tensor_width(&task->shape);
    if (MAX(width, tensor_width(&task->attention.queries)) > MAX_HEAD_WIDTH)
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
