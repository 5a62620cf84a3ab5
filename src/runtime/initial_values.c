#include "runtime/initial_values.h"

#include <string.h>

#include "runtime/conversion.h"

typedef struct Keeper {
    Arena *arena;
    InitialValue *value;
} Keeper;

/* Most state is a cache, which starts as zeros. */
static bool keep_unless_zero(void *context, Piece piece) {
    const Keeper *keeper = context;
    if (piece.bytes[0] == 0 && memcmp(piece.bytes, piece.bytes + 1, piece.size - 1) == 0)
        return true;
    TRY(piece.bytes = arena_copy(keeper->arena, piece.bytes, piece.size));
    return LIST_PUSH(keeper->arena, &keeper->value->pieces, piece);
}

bool read_initial_values(pteron_model *model, Method *method, Error *error) {
    const Graph *g = &method->graph;
    TRY(method->initial_values = ARENA_NEW(&model->arena, InitialValue, g->states.count));
    for (size_t i = 0; i < g->states.count; i++) {
        const State *state = &g->states.items[i];
        Conversion conversion = {state->initial, state->initial_dtype, state->before->dtype,
                                 keep_unless_zero,
                                 &(Keeper){&model->arena, &method->initial_values[i]}};
        TRY(convert_constant(&model->program->pte, &conversion, error));
    }
    return true;
}

void write_initial_value(Gpu *gpu, const InitialValue *value, GpuBuffer *buffer) {
    for (size_t i = 0; i < value->pieces.count; i++) {
        Piece piece = value->pieces.items[i];
        gpu_buffer_write(gpu, buffer, piece.offset, piece.bytes, piece.size);
    }
}
