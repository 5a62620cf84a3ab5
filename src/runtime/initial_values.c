#include "runtime/initial_values.h"

#include <string.h>

/* Most state is a cache, which starts as zeros. */
bool keep_initial_piece(InitialValue *value, Piece piece, Arena *arena) {
    if (piece.bytes[0] == 0 && memcmp(piece.bytes, piece.bytes + 1, piece.size - 1) == 0)
        return true;
    TRY(piece.bytes = arena_copy(arena, piece.bytes, piece.size));
    return LIST_PUSH(arena, &value->pieces, piece);
}

void write_initial_value(Gpu *gpu, const InitialValue *value, GpuBuffer *buffer) {
    for (size_t i = 0; i < value->pieces.count; i++) {
        Piece piece = value->pieces.items[i];
        gpu_buffer_write(gpu, buffer, piece.offset, piece.bytes, piece.size);
    }
}
