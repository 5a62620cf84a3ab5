#include "kernels/emitters.h"

#include <stdio.h>
#include <string.h>

#include "base/limits.h"

enum { WORDS_PER_BINDING_STEP = GPU_BINDING_ALIGNMENT / 4, LARGEST_SUBGROUP = 128 };

#define FIRST_LINE "struct Parameters {\n"

static const char *scalar_type(bool is_float) {
    return is_float ? "f32" : "i32";
}

const char *type_suffix(bool is_float, bool is_wide) {
    return (const char *[]){"i", "f", "l", "d"}[2 * is_wide + is_float];
}

const char *value_type(bool is_float, bool is_wide) {
    return (const char *[]){"I", "F", "W", "W"}[2 * is_wide + is_float];
}

static void push_word(Shader *s, uint32_t word) {
    s->failed |= !LIST_PUSH(s->e->arena, &s->e->words, word);
}

static uint32_t begin_parameters(Shader *s) {
    while (s->e->words.count % WORDS_PER_BINDING_STEP && !s->failed)
        push_word(s, 0);
    return (uint32_t)s->e->words.count;
}

Shader shader_begin(Emitter *e, const Task *task, const char *kernel) {
    Shader s = {e, task, .dispatch = {kernel, .origins = task->origins}, e->patches.count};
    s.dispatch.first_word = begin_parameters(&s);
    e->fields.length = e->body.length = 0;
    text_fill(&e->fields, FIRST_LINE);
    return s;
}

void shader_enable_matrices(Shader *s) {
    const GpuInfo *gpu = s->e->gpu;
    s->e->fields.length = 0;
    text_fill(&s->e->fields, "#include matrix_units SIZE=%d FOR_TINT=%d\n" FIRST_LINE,
              (int)gpu->matrix_size, gpu->has_tint);
    shader_constant(s, "SIZE", gpu->matrix_size);
    shader_constant(s, "SUBGROUP", gpu->most_subgroup_size);
    shader_u32(s, "zero", 0);
    s->dispatch.uses_subgroups = s->has_many_rows = true;
}

void shader_constant(Shader *s, const char *name, int64_t value) {
    text_fill(&s->e->body, "#const %s %d\n", name, (int)value);
}

void shader_option(Shader *s, const char *name, const char *word) {
    text_fill(&s->e->body, "#set %s %s\n", name, word);
}

void shader_use_wide(Shader *s, bool is_float) {
    s->uses_int64 = true;
    s->uses_float64 |= is_float;
}

void shader_use_op(Shader *s, Op op, bool is_wide) {
    s->uses_special |= op >= FIRST_SPECIAL || op == OP_NEXTAFTER || op == OP_EXPONENT ||
                       op == OP_MANTISSA || op == OP_GCD;
    if (is_wide && op >= FIRST_SPECIAL)
        error_set(s->e->error, PTERON_ERROR_UNSUPPORTED, NO_FLOAT64);
}

void shader_combine(Shader *s, Op op, bool is_float) {
    shader_use_op(s, op, s->task->is_wide);
    text_fill(&s->e->body, "#set combine %s_%s\n", op_info(op)->name,
              type_suffix(is_float, s->task->is_wide));
}

void shader_u32(Shader *s, const char *name, int64_t value) {
    text_fill(&s->e->fields, "%s: u32,\n", name);
    push_word(s, (uint32_t)value);
}

void shader_number(Shader *s, const char *name, Number value, bool is_float) {
    text_fill(&s->e->fields, "%s: %s,\n", name, scalar_type(is_float));
    uint32_t word = 0;
    patch_apply(&(Patch){.scale = 1, .is_float = is_float}, &value, &word);
    push_word(s, word);
}

/* Has the parameter that was just added follow a number. */
static void follow(Shader *s, Patch patch) {
    if (s->failed) return;
    patch.word = (uint32_t)s->e->words.count - 1;
    patch_apply(&patch, s->e->values, s->e->words.items);
    if (!sym_is_constant(s->e->symbols, patch.sym))
        s->failed |= !LIST_PUSH(s->e->arena, &s->e->patches, patch);
}

void shader_symbol(Shader *s, const char *name, Sym sym, bool is_float) {
    shader_number(s, name, number_integer(0), is_float);
    follow(s, (Patch){.sym = sym, .scale = 1, .is_float = is_float});
}

void shader_wide_symbol(Shader *s, const char *name, Sym sym, bool is_float) {
    for (int part = 1; part <= 2; part++) {
        shader_u32(s, shader_name(name, part == 1 ? "_low" : "_high").chars, 0);
        follow(s, (Patch){.sym = sym, .is_float = is_float, .part = part});
    }
}

/* The number of the binding that it can share, or 0. */
static int bound_before(const Shader *s, const Storage *storage) {
    for (int i = 0; s->batch && i < s->dispatch.binding_count; i++)
        if (s->dispatch.bindings[i] == storage) return i + 1;
    return 0;
}

/* Returns the binding's number in the shader. */
static int bind(Shader *s, Storage *storage, bool is_writable) {
    Dispatch *dispatch = &s->dispatch;
    dispatch->writable |= (unsigned)is_writable << dispatch->binding_count;
    dispatch->bindings[dispatch->binding_count] = storage;
    return ++dispatch->binding_count;
}

static void add_axes(Shader *s, const char *name, const char *half, const Tensor *axes) {
    for (int split = 0; split + 1 < axes->rank; split++) {
        text_fill(&s->e->fields, "%s_%s_size%d: u32,\n%s_%s_stride%d: u32,\n", name, half, split,
                  name, half, split);
        push_word(s, (uint32_t)axes->sizes[axes->rank - 1 - split]);
        push_word(s, (uint32_t)axes->strides[axes->rank - 1 - split]);
    }
    text_fill(&s->e->fields, "%s_%s_stride: u32,\n", name, half);
    push_word(s, (uint32_t)axes->strides[0]);
}

/* How four columns are reached: as part or all of a vector, as one element for all, or one by one.
 */
static const char *choose_access(const Tensor *tensor, const Matrix *matrix, bool is_store,
                                 Vector vector) {
    const Tensor *cols = &matrix->cols;
    int64_t stride = cols->strides[cols->rank - 1];
    bool has_whole_quads = tensor_width(cols) % 4 == 0;
    if (vector == VEC8) return "octets";
    if (vector == SCALAR || (!is_store && stride == 0 && (has_whole_quads || cols->rank == 1)))
        return "single";
    DType dtype = tensor_dtype(tensor);
    bool has_decoder = dtype_is_float(dtype) || dtype_bits(dtype) == 8 || dtype_bits(dtype) == 32;
    return has_decoder && tensor_has_vectors(tensor, tensor_count(cols), 4) ? "vector"
                                                                            : "scattered";
}

/* A binding has one type, so its tensors are all reached as vectors, or all one by one. */
static bool all_take_vectors(const Batch *batch, const Storage *storage) {
    ONLY_IF(storage && storage->dtype == DTYPE_F32);
    for (int i = 0; i < batch->count; i++) {
        const Epilogue *map = &batch->tasks[i]->epilogue;
        for (int k = -1; k < map->operand_count; k++) {
            const Tensor *tensor = k < 0 ? &map->result : &map->operands[k];
            ONLY_IF(tensor->storage != storage || tensor_has_vectors(tensor, map_width(map), 4));
        }
    }
    return true;
}

static const char *format_of(const Storage *storage) {
    if (!storage) return "iota";
    if (storage->escapes) return "escaped";
    return dtype_name(storage->dtype == DTYPE_BOOL ? DTYPE_U8 : storage->dtype);
}

static void add_tensor(Shader *s, const char *name, const Tensor *tensor, int64_t width,
                       Vector vector, bool is_store) {
    Matrix matrix;
    if (!tensor_as_matrix(tensor, width, &matrix)) {
        error_set(s->e->error, PTERON_ERROR_UNSUPPORTED,
                  "the %s kernel cannot address a tensor; report this as a bug in Pteron",
                  s->dispatch.kernel);
        return;
    }
    const Tensor *cols = &matrix.cols;
    text_fill(&s->e->fields, "%s_last_col: u32,\n%s_offset: u32,\n", name, name);
    push_word(s, (uint32_t)MAX(width - 1, 0));
    push_word(s, (uint32_t)cols->offset);
    if (cols->shift_stride)
        follow(s, (Patch){.sym = cols->shift, .base = cols->offset, .scale = cols->shift_stride});
    add_axes(s, name, "row", &matrix.rows);
    add_axes(s, name, "col", cols);

    bool spills = tensor->storage && tensor->storage->spills;
    if (spills) {
        text_fill(&s->e->fields, "%s_spill: u32,\n", name);
        push_word(s, (uint32_t)(storage_bytes(tensor->storage) / 2 / (4 * sizeof(uint16_t))));
    }

    if (vector == WIDE_SCALAR) {
        shader_use_wide(s, dtype_is_float(tensor_dtype(tensor)));
        text_fill(&s->e->body,
                  "#include wide_access name=%s binding=%d mode=%s row_splits=%d col_splits=%d\n",
                  name, bind(s, tensor->storage, is_store), is_store ? "read_write" : "read",
                  matrix.rows.rank - 1, cols->rank - 1);
        return;
    }
    DType dtype = tensor_dtype(tensor);
    if (dtype == DTYPE_F64) error_set(s->e->error, PTERON_ERROR_UNSUPPORTED, NO_FLOAT64);
    const char *access = choose_access(tensor, &matrix, is_store, vector);
    if (s->batch && strcmp(access, "vector") == 0 && !all_take_vectors(s->batch, tensor->storage))
        access = "scattered";
    int shared = bound_before(s, tensor->storage);
    int binding = shared || !tensor->storage ? shared : bind(s, tensor->storage, is_store);
    text_fill(&s->e->body,
              "#include %s name=%s binding=%d is_bound=%d type=%s format=%s bits=%d spills=%d "
              "access=%s is_vector=%d row_splits=%d col_splits=%d has_unit_cols=%d "
              "has_equal_rows=%d\n",
              is_store ? "store" : "load", name, binding, shared,
              scalar_type(dtype_is_float(dtype)), format_of(tensor->storage), dtype_bits(dtype),
              spills, access, vector == VEC8 || strcmp(access, "vector") == 0, matrix.rows.rank - 1,
              cols->rank - 1, cols->strides[0] == 1,
              s->has_many_rows && matrix.rows.strides[0] == 0);
}

void shader_input(Shader *s, const char *name, const Tensor *tensor, int64_t width, Vector vector) {
    if (vector != WIDE_SCALAR || tensor_is_wide(tensor)) {
        add_tensor(s, name, tensor, width, vector, false);
        return;
    }
    ShaderName narrow = shader_name("narrow_", name);
    bool is_float = dtype_is_float(tensor_dtype(tensor));
    add_tensor(s, narrow.chars, tensor, width, SCALAR, false);
    shader_use_wide(s, is_float);
    text_fill(&s->e->body, "#include wide_access name=%s narrow=%s t=%s mode=read\n", name,
              narrow.chars, type_suffix(is_float, false));
}

void shader_output(Shader *s, const char *name, const Tensor *tensor, int64_t width,
                   Vector vector) {
    add_tensor(s, name, tensor, width, vector, true);
}

void shader_status(Shader *s) {
    if (s->reports_status) return;
    s->reports_status = true;
    text_fill(&s->e->body, "#include status binding=%d\n", bind(s, s->e->status, true));
}

void shader_fault(Shader *s, const char *name, Fault fault) {
    const Task *task = s->task;
    shader_status(s);
    shader_u32(s, name, fault_word(fault, task->node ? task->node->origins : task->origins));
}

void shader_team(Shader *s, int lanes, int spread) {
    const GpuInfo *gpu = s->e->gpu;
    int shuffles = 0;
    int exchanges = 0;
    for (int distance = spread; distance < lanes * spread; distance *= 2) {
        shuffles += gpu->adapter.subgroups && distance < LARGEST_SUBGROUP;
        exchanges += (uint32_t)distance >= gpu->least_subgroup_size;
    }
    s->dispatch.uses_subgroups = shuffles > 0;
    shader_constant(s, "LANES", lanes);
    shader_constant(s, "SPREAD", spread);
    shader_constant(s, "SHUFFLES", shuffles);
    shader_constant(s, "EXCHANGES", ceil_div(exchanges, 3));
}

void shader_window(Shader *s, const Window *window, const Tensor *input, const Tensor *output) {
    const int64_t *from = input->sizes + input->rank - 1 - SPATIAL_AXES;
    const int64_t *to = output->sizes + output->rank - 1 - SPATIAL_AXES;
    for (int i = 0; i < SPATIAL_AXES; i++) {
        const struct {
            const char *name;
            int64_t value;
        } fields[] = {
            {"input", from[i]},
            {"output", to[i]},
            {"kernel", emitter_assume(s->e, window->kernel[i])},
            {"stride", emitter_assume(s->e, window->stride[i])},
            {"padding", emitter_assume(s->e, window->padding[i])},
            {"dilation", emitter_assume(s->e, window->dilation[i])},
        };
        for (size_t k = 0; k < COUNT_OF(fields); k++) {
            text_fill(&s->e->fields, "%s_%c: u32,\n", fields[k].name, "zyx"[i]);
            push_word(s, (uint32_t)fields[k].value);
        }
    }
    shader_u32(s, "input_pixels", product_of(from, SPATIAL_AXES));
    shader_u32(s, "output_pixels", product_of(to, SPATIAL_AXES));
    shader_constant(s, "IS_VOLUME",
                    from[0] > 1 || to[0] > 1 || window->kernel[0] != SYM_ONE ||
                        window->padding[0] != SYM_ZERO);
}

void shader_weights(Shader *s, const Task *product, Vector vector) {
    WeightFormat format = product->node->format;
    const Tensor *levels = &product->product.right;
    int64_t cols = tensor_width(levels);
    int64_t matrices = task_matrices(product);
    int64_t group_size = task_group_size(product);
    shader_input(s, "right", levels, cols, vector);
    shader_u32(s, "right_rows", tensor_count(levels) / cols / MAX(matrices, 1));
    shader_constant(s, "IS_PACKED", format.is_packed);
    shader_constant(s, "HAS_FLOAT_LEVELS", dtype_is_float(tensor_dtype(levels)));
    shader_constant(s, "IS_GROUPED", group_size > 0);
    shader_constant(s, "SCALES_COLUMNS", format.scales && !group_size);
    shader_constant(s, "HAS_ZERO_POINTS", format.zero_points != 0);
    shader_constant(s, "HAS_EXPERTS", format.experts != 0);
    if (format.scales) shader_input(s, "scales", &product->inputs[format.scales], cols, VEC4);
    if (format.zero_points)
        shader_input(s, "zero_points", &product->inputs[format.zero_points], cols, VEC4);
    if (group_size) {
        shader_u32(s, "group_size", group_size);
        shader_u32(s, "groups", tensor_width(&product->product.left) / group_size);
    }
    if (format.experts) {
        const Tensor *experts = &product->inputs[format.experts];
        shader_input(s, "experts", experts, tensor_count(experts), SCALAR);
        shader_u32(s, "matrices", matrices);
        shader_fault(s, "bad_index", FAULT_INDEX);
    }
}

ShaderName shader_name(const char *prefix, const char *word) {
    ShaderName name;
    (void)snprintf(name.chars, sizeof name.chars, "%s%s", prefix, word);
    return name;
}

bool shader_dispatch(Shader *s, int threads, int64_t groups) {
    Emitter *e = s->e;
    Dispatch *dispatch = &s->dispatch;
    dispatch->grid = grid_of(0, (uint32_t)groups);
    dispatch->grid_word = (uint32_t)e->words.count;
    shader_u32(s, "grid_width", dispatch->grid.width);
    shader_u32(s, "first_group", dispatch->grid.first_group);
    shader_u32(s, "end_group", dispatch->grid.end_group);
    while (e->words.count % 4 && !s->failed)
        push_word(s, 0);
    dispatch->word_count = (uint32_t)e->words.count - dispatch->first_word;

    text_fill(&e->fields, "}\n#const THREADS %d\n#set is_small %d\n", threads, s->batch != NULL);
    text_append(&e->fields, text_string(&e->body), e->body.length);
    if (s->uses_int64) text_fill(&e->fields, "#include int64\n");
    if (s->uses_float64) text_fill(&e->fields, "#include float64\n#include float64_functions\n");
    if (s->uses_special) text_fill(&e->fields, "#include special\n");
    text_fill(
        &e->fields,
        "#include arithmetic\n#include functions\n#include narrow\n#include entry\n#include %s\n",
        dispatch->kernel);
    TRY(!s->failed && !e->fields.failed && !e->body.failed && !error_is_set(e->error));
    TRY(dispatch->recipe = arena_copy(e->arena, e->fields.chars, e->fields.length));
    return LIST_PUSH(e->arena, &e->dispatches, *dispatch);
}

uint32_t shader_counter(Shader *s, const char *name) {
    shader_u32(s, name, 0);
    return (uint32_t)s->e->words.count - 1;
}

bool shader_repeat(Shader *s, uint32_t counter, int64_t count) {
    Emitter *e = s->e;
    const Dispatch *first = &s->dispatch;
    size_t patches_end = e->patches.count;
    if (count > MAX_REPEATS)
        return FAIL(e->error, UNSUPPORTED, "it takes more than %d steps; pass it less at a time",
                    MAX_REPEATS);
    for (uint32_t turn = 1; turn < count; turn++) {
        Dispatch again = *first;
        uint32_t shift = begin_parameters(s) - first->first_word;
        again.first_word += shift;
        again.grid_word += shift;
        for (uint32_t at = first->first_word; at < first->first_word + first->word_count; at++)
            push_word(s, at == counter ? turn : e->words.items[at]);
        for (size_t i = s->first_patch; i < patches_end; i++) {
            Patch patch = e->patches.items[i];
            patch.word += shift;
            TRY(LIST_PUSH(e->arena, &e->patches, patch));
        }
        TRY(!s->failed && LIST_PUSH(e->arena, &e->dispatches, again));
    }
    return true;
}
