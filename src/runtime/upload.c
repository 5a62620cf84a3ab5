#include "runtime/upload.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { PIECE_ELEMENTS = 1 << 18 };

static bool is_all_zero(const uint8_t *bytes, size_t size) {
    return bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0;
}

static bool upload_piece(const pteron_model *model, Upload *upload, int64_t first, int64_t count,
                         uint8_t *raw, uint8_t *converted, Error *error) {
    FileRange range = upload->range;
    range.offset += dtype_bytes(upload->from, first);
    range.size = dtype_bytes(upload->from, count);
    TRY(pte_read(&model->program->pte, range, raw, error));
    if (upload->onto_zeros && is_all_zero(raw, (size_t)range.size)) return true;

    uint8_t *bytes = raw;
    if (upload->to != upload->from) {
        bytes = converted;
        size_t done = dtype_convert(upload->to, converted, upload->from, raw, (size_t)count);
        if (done < (size_t)count)
            return FAIL(error, UNSUPPORTED,
                        "a constant holds %" PRId64
                        ", which does not fit the signed 32 bits in which a GPU "
                        "holds integers; keep the model's integers within that range",
                        dtype_read_integer(upload->from, raw, done));
    }
    size_t size = (size_t)dtype_bytes(upload->to, count);
    size_t padded = (size_t)round_up(size, 4);
    memset(bytes + size, 0, padded - size);
    gpu_buffer_write(model->device->gpu, upload->buffer,
                     upload->offset + dtype_bytes(upload->to, first), bytes, padded);
    upload->wrote = true;
    return true;
}

bool upload_constant(const pteron_model *model, Upload *upload, Error *error) {
    int64_t count = (int64_t)(upload->range.size / dtype_bytes(upload->from, 1));
    size_t capacity = sizeof(uint64_t) * (size_t)MIN(count + 1, PIECE_ELEMENTS);
    uint8_t *scratch = malloc(2 * capacity);
    bool uploaded = scratch != NULL;
    for (int64_t first = 0; uploaded && first < count; first += PIECE_ELEMENTS)
        uploaded = upload_piece(model, upload, first, MIN(count - first, PIECE_ELEMENTS), scratch,
                                scratch + capacity, error);
    free(scratch);
    return uploaded;
}
