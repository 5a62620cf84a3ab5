/* One core copies more slowly than a GPU's bus delivers, so a large result takes several. */
#include <pthread.h>
#include <string.h>

#include "base/numbers.h"
#include "gpu/gpu.h"
#include "gpu/system.h"

enum { MOST_PIECES = 8, LEAST_PIECE_BYTES = 3 << 19 };

typedef struct Piece {
    void *to;
    const void *from;
    size_t size;
    pthread_t thread;
    bool has_thread;
} Piece;

static void *copy(void *context) {
    const Piece *piece = context;
    return memcpy(piece->to, piece->from, piece->size);
}

void gpu_copy_bytes(void *to, const void *from, size_t size) {
    size_t count = MIN(size / LEAST_PIECE_BYTES, (size_t)MOST_PIECES);
    count = count > 1 ? MIN(count, (size_t)system_processor_count()) : 1;
    Piece pieces[MOST_PIECES];
    for (size_t i = count, end = size; i-- > 0; end = size / count * i) {
        size_t start = size / count * i;
        Piece *piece = &pieces[i];
        *piece = (Piece){(char *)to + start, (const char *)from + start, end - start};
        piece->has_thread = i > 0 && pthread_create(&piece->thread, NULL, copy, piece) == 0;
        if (!piece->has_thread) copy(piece);
    }
    for (size_t i = 0; i < count; i++)
        if (pieces[i].has_thread) pthread_join(pieces[i].thread, NULL);
}
