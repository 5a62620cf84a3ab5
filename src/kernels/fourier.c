/* Fourier transforms of any length, in n log n. A length with small factors takes a pass for each,
 * by Stockham's method. Any other becomes a convolution of a longer one, by Bluestein's. */
#include "kernels/emitters.h"

enum { THREADS = 128, BEST_RADIX = 16, LARGEST_RADIX = 64 };

/* Rows of complex numbers. */
typedef struct Signal {
    Tensor real;
    Tensor imaginary;
    int64_t rows;
    int64_t length;
} Signal;

typedef struct Transform {
    Emitter *e;
    const Task *task;
} Transform;

/* 0 if it has no small factor. */
static int64_t choose_radix(int64_t length) {
    for (int64_t radix = BEST_RADIX; radix > 1; radix--)
        if (length % radix == 0) return radix;
    for (int64_t radix = BEST_RADIX; radix <= LARGEST_RADIX; radix++)
        if (length % radix == 0) return radix;
    return length == 1;
}

static bool has_small_factors(int64_t length) {
    while (length > 1 && choose_radix(length))
        length /= choose_radix(length);
    return length == 1;
}

static bool begin_pass(const Transform *t, Task *pass, const char *mode, Signal *made, Shader *s) {
    *pass = *t->task;
    if (made) {
        Tensor pairs;
        TRY(emitter_temporary(t->e, DTYPE_F32, (int64_t[]){made->rows, made->length, 2}, 3,
                              &pairs));
        *pass = task_storing(t->task->node, &pairs, t->task->origins);
        made->real = tensor_slice(&pairs, 2, 0, 1, 1);
        made->imaginary = tensor_slice(&pairs, 2, 1, 1, 1);
    }
    *s = shader_begin(t->e, pass, "fourier");
    shader_option(s, "mode", mode);
    return true;
}

static void read_signal(Shader *s, const Signal *x) {
    shader_input(s, "real", &x->real, x->length, SCALAR);
    shader_input(s, "imaginary", &x->imaginary, x->length, SCALAR);
    shader_u32(s, "rows", x->rows);
}

static bool end_pass(Shader *s, int64_t length, bool is_inverse) {
    int64_t count = tensor_count(&s->task->shape) / 2;
    shader_number(s, "direction", number_integer(is_inverse ? 1 : -1), true);
    shader_u32(s, "length", length);
    shader_u32(s, "count", count);
    shader_epilogue(s, 2, VEC4);
    return shader_dispatch(s, THREADS, ceil_div(count, THREADS));
}

/* Leaves the result in `x`, or if it is the last work, gives it to the task. */
static bool emit_passes(const Transform *t, Signal *x, bool is_inverse, bool is_last) {
    Task pass;
    Shader s;
    Signal turns = {.rows = 1, .length = x->length};
    TRY(begin_pass(t, &pass, "turns", &turns, &s));
    Tensor table = pass.shape;
    TRY(end_pass(&s, x->length, is_inverse));
    int64_t done = 1;
    do {
        int64_t radix = choose_radix(x->length / done);
        Signal from = *x;
        TRY(begin_pass(t, &pass, "butterflies", is_last && done * radix == x->length ? NULL : x,
                       &s));
        read_signal(&s, &from);
        shader_input(&s, "turns", &table, 2 * x->length, SCALAR);
        shader_u32(&s, "radix", radix);
        shader_u32(&s, "done", done);
        TRY(end_pass(&s, x->length, is_inverse));
        done *= radix;
    } while (done < x->length);
    return true;
}

/* `to` is NULL for the task's own result. */
static bool emit_chirp_step(const Transform *t, const char *mode, const Signal *from, Signal *to) {
    int64_t points = tensor_width(&t->task->fourier.real);
    Task pass;
    Shader s;
    TRY(begin_pass(t, &pass, mode, to, &s));
    shader_use_wide(&s, false);
    read_signal(&s, from);
    shader_u32(&s, "points", points);
    return end_pass(&s, to ? to->length : points, t->task->node->is_inverse);
}

static bool emit_bluestein(const Transform *t, const Signal *x) {
    int64_t padded = 1;
    while (padded < 2 * x->length - 1)
        padded *= 2;
    Signal spread = {.rows = x->rows + 1, .length = padded}; /* the last row is the filter */
    Signal filtered = {.rows = x->rows, .length = padded};
    return emit_chirp_step(t, "spread", x, &spread) && emit_passes(t, &spread, false, false) &&
           emit_chirp_step(t, "filter", &spread, &filtered) &&
           emit_passes(t, &filtered, true, false) && emit_chirp_step(t, "gather", &filtered, NULL);
}

bool emit_fourier(Emitter *e, const Task *task) {
    int64_t length = tensor_width(&task->fourier.real);
    Signal x = {task->fourier.real, task->fourier.imaginary,
                tensor_count(&task->fourier.real) / length, length};
    Transform t = {e, task};
    return has_small_factors(length) ? emit_passes(&t, &x, task->node->is_inverse, true)
                                     : emit_bluestein(&t, &x);
}
