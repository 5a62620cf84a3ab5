/* The operators of language models: 4-bit weights, rotary embeddings, caches and attention. */
#include "graph/arithmetic.h"
#include "import/operators.h"
#include "import/quantization.h"

/* Exporters pad weights, scales and biases, so each is cut to the size that counts. */
static Node *lower_linear_q4(Call *c) {
    Graph *g = c->g;
    Node *x = arg_tensor(c, 0);
    Node *words = as_words(g, arg_tensor(c, 1));
    if (words->dtype != DTYPE_I32)
        return GRAPH_INVALID(g, "its 4-bit weights are not padded to whole words");
    Sym depth =
        graph_require_equal(g, size_of(g, x, -1), declared_width(g, arg_declared(c, 0)),
                            "the input has width %lld and the layer takes %lld; pass that width");
    Sym width = declared_width(g, result_declared(c, 0));
    Node *scales = build_first(g, arg_tensor(c, 2), 0, sym_div(g, depth, arg_size(c, 3)));
    scales = build_first(g, scales, 1, width);
    words = build_transpose(g, build_first(g, words, 0, width), 0, 1);
    Node *y = build_product(g, x, (Matrices){words, scales, .is_packed = true});
    if (arg_is_none(c, 4)) return y;
    return build_add(g, y, build_first(g, arg_tensor(c, 4), 0, width));
}

/* The table is stored as a product would have it, so that a tied output layer shares it. */
static Node *look_up_q4(Call *c, bool is_high_first, Node *zero_points, Node *ids) {
    Graph *g = c->g;
    Node *columns = build_transpose(g, as_words(g, arg_tensor(c, 0)), 0, 1);
    Node *units = build_transpose(g, build_take(g, columns, build_flatten(g, ids), 1), 0, 1);
    Node *rows = unpack_fields(g, units, dtype_bits(columns->dtype) / 4, 4, is_high_first);
    return dequantize_rows(g, rows, ids, arg_tensor(c, 1), zero_points);
}

static Node *lower_embedding_q4(Call *c) {
    return look_up_q4(c, !arg_flag(c, 4), NULL, arg_tensor(c, 3));
}

static Node *lower_portable_embedding_q4(Call *c) {
    return look_up_q4(c, true, arg_optional_tensor(c, 2), arg_tensor(c, 5));
}

/* Spelled as an exporter spells SiLU, so that one pattern finds the gated product in both. */
static Node *lower_swiglu(Call *c) {
    Graph *g = c->g;
    Node *gate = arg_tensor(c, 0);
    Node *silu = build_binary(g, OP_MUL, gate, build_unary(g, OP_SIGMOID, gate));
    return build_binary(g, OP_MUL, silu, arg_tensor(c, 1));
}

/* Turns each pair along `pair_axis` of `x` by an angle: one map over views of `x`. */
static Node *rotate(Graph *g, Node *x, int pair_axis, Node *cos, Node *sin) {
    Node *is_second = build_iota(g, sym_int(g, 2));
    if (pair_axis == -2) is_second = build_unsqueeze(g, is_second, 1);
    Node *across = build_binary(g, OP_MUL, build_flip(g, x, pair_axis), sin);
    across = build_where(g, is_second, across, build_unary(g, OP_NEG, across));
    return build_binary(g, OP_ADD, build_binary(g, OP_MUL, x, cos), across);
}

/* `x` is [B, S, ..., D]; the tables have S rows of D / 2. */
static Node *rotate_adjacent(Graph *g, Node *x, Node *cos, Node *sin) {
    if (!require_rank(g, x, 3, 4)) return x;
    Sym time = x->shape.dims[1];
    Sym half = sym_div(g, size_of(g, x, -1), sym_int(g, 2));
    Sym heads = x->shape.rank == 4 ? x->shape.dims[2] : SYM_ONE;
    Shape table = SHAPE(time, SYM_ONE, half, SYM_ONE);
    Node *pairs = build_reshape(g, x, SHAPE(x->shape.dims[0], time, heads, half, sym_int(g, 2)));
    pairs = rotate(g, pairs, -1, build_reshape(g, cos, table), build_reshape(g, sin, table));
    return build_reshape(g, pairs, x->shape);
}

static Node *lower_rotary(Call *c) {
    /* The tables were sliced at the position, so they are short if that is past their end. */
    Sym time = size_of(c->g, arg_tensor(c, 0), 1);
    Sym rows = sym_product(c->g, arg_tensor(c, 2)->shape.dims, arg_tensor(c, 2)->shape.rank - 1);
    graph_require(c->g, sym_at_most(c->g, time, rows),
                  "the context has room for %lld of %lld tokens at this position; keep within its "
                  "length, or export with a longer one",
                  rows, time);
    for (int i = 0; i < 2; i++)
        set_result(c, i,
                   rotate_adjacent(c->g, arg_tensor(c, i), arg_tensor(c, 2), arg_tensor(c, 3)));
    return NULL;
}

static Node *lower_rotary_interleaved(Call *c) {
    Graph *g = c->g;
    Node *table = build_reshape(g, arg_tensor(c, 1), SHAPE(sym_int(g, -1), sym_int(g, 2)));
    return rotate_adjacent(g, arg_tensor(c, 0), build_select(g, table, 1, SYM_ZERO),
                           build_select(g, table, 1, SYM_ONE));
}

/* `x` is [B, S, H, D]; the tables are [context, R], and channels from R up pass through. */
static Node *rotate_halves(Graph *g, Node *x, Node *cos, Node *sin, Sym position) {
    if (!require_rank(g, x, 4, 4)) return x;
    const Sym *dims = x->shape.dims;
    Sym two = sym_int(g, 2);
    Sym turned = size_of(g, cos, -1);
    Sym half = sym_div(g, turned, two);
    Shape table = SHAPE(dims[1], SYM_ONE, two, half);
    cos = build_reshape(g, build_slice(g, cos, 0, position, dims[1], 1), table);
    sin = build_reshape(g, build_slice(g, sin, 0, position, dims[1], 1), table);

    Node *halves = build_reshape(g, build_first(g, x, -1, turned),
                                 SHAPE(dims[0], dims[1], dims[2], two, half));
    Node *parts[] = {
        build_reshape(g, rotate(g, halves, -2, cos, sin), SHAPE(dims[0], dims[1], dims[2], turned)),
        build_slice(g, x, -1, turned, sym_sub(g, dims[3], turned), 1),
    };
    return build_concat(g, parts, 2, -1);
}

static Node *lower_rotary_halves(Call *c) {
    Sym position = arg_size(c, 4);
    for (int i = 0; i < 2; i++)
        set_result(
            c, i,
            rotate_halves(c->g, arg_tensor(c, i), arg_tensor(c, 2), arg_tensor(c, 3), position));
    return NULL;
}

static Node *write_cache(Call *c, int value_index, int cache_index, Sym position) {
    Graph *g = c->g;
    Node *cache = arg_mutable_tensor(c, cache_index);
    cache = build_update(g, cache, arg_tensor(c, value_index), 1, position, 1);
    arg_store(c, cache_index, cache);
    return cache;
}

static Node *lower_update_cache(Call *c) {
    write_cache(c, 0, 1, arg_size(c, 2));
    return NULL; /* its result is a dummy */
}

static Node *lower_update_cache_slots(Call *c) {
    Graph *g = c->g;
    Node *slots = build_unsqueeze(g, build_unsqueeze(g, arg_tensor(c, 3), -1), -1);
    Node *cache = arg_mutable_tensor(c, 1);
    arg_store(c, 1, build_scatter(g, cache, slots, arg_tensor(c, 0), 1, SCATTER_REPLACE));
    return NULL;
}

static Sym arg_scale(Call *c, int index, Node *q) {
    return arg_is_none(c, index) ? sym_unary(c->g, SYM_RSQRT, size_of(c->g, q, -1))
                                 : arg_number(c, index);
}

/* The mask, dropout, causal flag and scale are at `options` and after. */
static Node *attend_to_cache(Call *c, Node *q, Node *keys, Node *values, Sym position,
                             int options) {
    Graph *g = c->g;
    Node *mask = arg_optional_tensor(c, options);
    bool is_causal = arg_flag(c, options + 2);
    if (!is_causal) {
        Sym filled = mask ? size_of(g, mask, -1) : sym_add(g, position, size_of(g, q, 1));
        keys = build_first(g, keys, 1, filled);
        values = build_first(g, values, 1, filled);
    }
    return build_attention(g, q, keys, values, is_causal ? NULL : mask,
                           arg_scale(c, options + 3, q), is_causal ? &position : NULL);
}

static Node *lower_attention_with_cache(Call *c) {
    Sym position = arg_size(c, 5);
    Node *keys = write_cache(c, 1, 3, position);
    Node *values = write_cache(c, 2, 4, position);
    return attend_to_cache(c, arg_tensor(c, 0), keys, values, position, 7);
}

static Node *lower_attention_to_cache(Call *c) {
    return attend_to_cache(c, arg_tensor(c, 0), arg_mutable_tensor(c, 1), arg_mutable_tensor(c, 2),
                           arg_size(c, 3), 4);
}

/* Each of the three has a zero point and a scale for every row. */
static Node *lower_quantized_attention(Call *c) {
    Graph *g = c->g;
    int time_axis = arg_flag(c, 14) ? 2 : 1;
    Node *by_time[3];
    for (int i = 0; i < 3; i++) {
        Grid grid = {arg_tensor(c, 9 + 2 * i), arg_tensor(c, 8 + 2 * i)};
        by_time[i] = build_transpose(g, dequantize(g, arg_tensor(c, i), grid), 1, time_axis);
    }
    Node *y = attend_to_cache(c, by_time[0], by_time[1], by_time[2], arg_size(c, 3), 4);
    return build_transpose(g, y, 1, time_axis);
}

/* The decay is one for each token, or one for each of its channels too. */
static Node *lower_delta_rule(Call *c) {
    Node *inputs[DELTA_INPUTS];
    for (int i = 0; i < DELTA_INPUTS; i++) {
        inputs[i] = arg_tensor(c, i);
        if (inputs[i]->shape.rank == 3) inputs[i] = build_unsqueeze(c->g, inputs[i], -1);
    }
    Recurrence recurrence = build_delta_rule(c->g, inputs);
    set_result(c, 1, recurrence.state);
    return recurrence.outputs;
}

static Node *lower_attention_by_head(Call *c) {
    Graph *g = c->g;
    Node *by_time[3];
    for (int i = 0; i < 3; i++)
        by_time[i] = build_transpose(g, arg_tensor(c, i), 1, 2);
    Node *y = build_attention(g, by_time[0], by_time[1], by_time[2], arg_optional_tensor(c, 3),
                              arg_scale(c, 4, by_time[0]), NULL);
    return build_transpose(g, y, 1, 2);
}

const Operator LANGUAGE_OPERATORS[] = {
    {"custom_sdpa", lower_attention_to_cache},
    {"et_vk.apply_rotary_emb", lower_rotary},
    {"et_vk.apply_rotary_emb_hf", lower_rotary_halves},
    {"et_vk.apply_rotary_emb_interleaved", lower_rotary_interleaved},
    {"et_vk.embedding_q4gsw", lower_embedding_q4},
    {"et_vk.linear_q4gsw", lower_linear_q4},
    {"et_vk.sdpa", lower_attention_by_head},
    {"et_vk.swiglu", lower_swiglu},
    {"llama.channelwise_gated_delta_rule", lower_delta_rule},
    {"llama.custom_quantized_sdpa", lower_quantized_attention},
    {"llama.custom_sdpa", lower_attention_to_cache},
    {"llama.gated_delta_rule", lower_delta_rule},
    {"llama.sdpa_with_kv_cache", lower_attention_with_cache},
    {"llama.update_cache", lower_update_cache},
    {"llama.update_cache_with_indices", lower_update_cache_slots},
    {"quantized_decomposed.embedding_4bit", lower_portable_embedding_q4},
    {"sdpa_with_kv_cache", lower_attention_with_cache},
    {"update_cache", lower_update_cache},
    {0},
};
