/* Puts one dispatch together. Each call adds to the shader's text and to its parameters at once, so
 * the two cannot disagree. Sizes are parameters; only what selects a variant is text. */
#pragma once

#include "kernels/kernels.h"

typedef struct Shader {
    Emitter *e;
    const Task *task;
    const Batch *batch; /* or NULL. The tensors of its maps share one binding for each storage. */
    Dispatch dispatch;
    size_t first_patch;
    bool has_many_rows; /* so that a broadcast row is one at any size, and worth a variant */
    bool reports_status;
    /* The files of functions that it needs, beyond the usual ones. */
    bool uses_int64;
    bool uses_float64;
    bool uses_special;
    bool failed;
} Shader;

/* How many columns a kernel reads and writes at a time. Eight is for halves that lie so. The
 * wide one is a single element in 64 bits, whatever the tensor holds. */
typedef enum Vector { VEC4, SCALAR, VEC8, WIDE_SCALAR } Vector;

typedef struct ShaderName {
    char chars[32];
} ShaderName;

ShaderName shader_name(const char *prefix, const char *word);

/* What ends the names of a type's functions, and its values' type in WGSL. */
const char *type_suffix(bool is_float, bool is_wide);
const char *value_type(bool is_float, bool is_wide);

Shader shader_begin(Emitter *e, const Task *task, const char *kernel);

/* Lets it use matrix_units.wgsl. This must come before any other call. */
void shader_enable_matrices(Shader *s);
/* A constant of the template and of WGSL. */
void shader_constant(Shader *s, const char *name, int64_t value);
/* A word for the template. */
void shader_option(Shader *s, const char *name, const char *word);
/* Lets it use int64.wgsl, and for floats float64.wgsl too. */
void shader_use_wide(Shader *s, bool is_float);
/* Lets it call the function of `op`, or fails it if there is none at that width. */
void shader_use_op(Shader *s, Op op, bool is_wide);
/* Names the function that combines two elements by `op`. */
void shader_combine(Shader *s, Op op, bool is_float);
/* These appear as p.name. */
void shader_u32(Shader *s, const char *name, int64_t value);
void shader_number(Shader *s, const char *name, Number value, bool is_float);
void shader_symbol(Shader *s, const char *name, Sym sym, bool is_float);
/* This one as p.name_low and p.name_high. */
void shader_wide_symbol(Shader *s, const char *name, Sym sym, bool is_float);

/* Defines name(row, col), over rows of `width` elements. */
void shader_input(Shader *s, const char *name, const Tensor *tensor, int64_t width, Vector vector);
void shader_output(Shader *s, const char *name, const Tensor *tensor, int64_t width, Vector vector);
/* Defines status[0], for the word of a fault. */
void shader_status(Shader *s);
/* Does that, and makes p.name the word that blames this task. */
void shader_fault(Shader *s, const char *name, Fault fault);
/* The constants of across.wgsl. A team's threads are its lanes, as a subgroup's are. */
void shader_team(Shader *s, int lanes, int spread);
/* The parameters of window.wgsl. Sizes are those of [..., D, H, W, C]. */
void shader_window(Shader *s, const Window *window, const Tensor *input, const Tensor *output);

/* The constants and inputs of weights.wgsl, for a product's task. */
void shader_weights(Shader *s, const Task *product, Vector vector);

/* Defines Value, the vector that the kernel computes; epilogue(row, col, value), which gives the
 * task's Result; store(row, col, result); and finish(row, col, value), which does both. */
void shader_epilogue(Shader *s, int64_t width, Vector vector);
/* Defines only the first two functions, of any task, with a prefix to their names. */
void shader_expression(Shader *s, const char *prefix, const Task *task, int64_t width,
                       Vector vector);
bool shader_dispatch(Shader *s, int threads, int64_t groups);
/* A parameter that is 0, and its word. After the dispatch, shader_repeat adds one for each further
 * value below `count`. */
uint32_t shader_counter(Shader *s, const char *name);
bool shader_repeat(Shader *s, uint32_t counter, int64_t count);
