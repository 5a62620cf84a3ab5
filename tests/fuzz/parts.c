#include "parts.h"

#include <string.h>

#include "base/numbers.h"
#include "format/flat.h"
#include "require.h"

#define SEPARATOR "\n--next file--\n"

size_t LLVMFuzzerMutate(uint8_t *input, size_t size, size_t capacity);

typedef struct Range {
    size_t start;
    size_t size;
} Range;

static Range range_from(const uint8_t *input, size_t size, size_t start) {
    const uint8_t *end = memmem(input + start, size - start, SEPARATOR, strlen(SEPARATOR));
    return (Range){start, (end ? (size_t)(end - input) : size) - start};
}

static Range find_part(const uint8_t *input, size_t size, size_t part) {
    Range range = range_from(input, size, 0);
    for (size_t i = 0; i < part; i++)
        range = range_from(input, size, MIN(range.start + range.size + strlen(SEPARATOR), size));
    return range;
}

/* Coverage of this loop would tell the fuzzer nothing, at a great cost. */
#if defined(__clang__)
__attribute__((no_sanitize("coverage")))
#endif
static uint32_t hash(const uint8_t *bytes, size_t size) {
    uint32_t sum = 0;
    for (size_t i = 0; i < size; i++)
        sum = (sum ^ bytes[i]) * UINT32_C(16777619);
    return sum ^ sum >> 16;
}

Parts parts_split(const uint8_t *input, size_t size) {
    Parts parts = {.dice = hash(input, size)};
    for (size_t i = 0; i < MAX_PARTS; i++) {
        Range range = find_part(input, size, i);
        void *copy = malloc(MAX(range.size, 1));
        REQUIRE(copy);
        parts.files[i] =
            (pteron_source){NULL, memcpy(copy, input + range.start, range.size), range.size};
        if (range.size) parts.count = i + 1;
    }
    return parts;
}

void parts_free(Parts *parts) {
    for (size_t i = 0; i < MAX_PARTS; i++)
        free((void *)parts->files[i].bytes);
}

size_t mutate_part(Mutation m, size_t part) {
    Range range = find_part(m.input, m.size, part);
    if (!range.size) return LLVMFuzzerMutate(m.input, m.size, m.capacity);
    uint8_t *start = m.input + range.start;
    size_t rest = m.size - range.start - range.size;
    uint8_t *aside = memmove(m.input + m.capacity - rest, start + range.size, rest);
    size_t size = LLVMFuzzerMutate(start, range.size, (size_t)(aside - start));
    memmove(start + size, aside, rest);
    return range.start + size + rest;
}

size_t draw(Mutation *m, size_t limit) {
    m->seed = m->seed * UINT32_C(747796405) + UINT32_C(2891336453);
    return (size_t)((uint64_t)m->seed * limit >> 32);
}

int64_t draw_number(Mutation *m, int64_t old) {
    static const int64_t EDGES[] = {-1,      -2,      255,       256,       65535,     65536,
                                    1 << 24, 1 << 30, INT32_MAX, INT32_MIN, INT64_MAX, INT64_MIN};
    switch (draw(m, 4)) {
    case 0: return saturating_add(old, (int64_t)draw(m, 5) - 2);
    case 1: return (int64_t)draw(m, 10);
    case 2: return (int64_t)draw(m, old > 0 && old < INT32_MAX ? 2 * (size_t)old : 300);
    default: return EDGES[draw(m, COUNT_OF(EDGES))];
    }
}

static void change_number(Mutation *m, uint8_t *words, size_t count) {
    /* A word that is no multiple of 4 is no offset, so it is more often a size or an index. */
    size_t at = draw(m, count);
    for (size_t tries = draw(m, 4); tries && words[4 * at] % 4 == 0; tries--)
        at = draw(m, count);
    int64_t value = draw_number(m, (int64_t)read_little_endian(words + 4 * at, 4));
    bool is_wide = at + 1 < count && (value < 0 || value > UINT32_MAX) && draw(m, 2);
    memcpy(words + 4 * at, &value, is_wide ? 8 : 4);
}

static size_t mutate_in_place(Mutation *m, Range range) {
    if (range.size < 8 || draw(m, 64) == 0) return LLVMFuzzerMutate(m->input, m->size, m->capacity);
    uint8_t *start = m->input + range.start;
    if (draw(m, 4))
        change_number(m, start, range.size / 4);
    else
        LLVMFuzzerMutate(start + draw(m, range.size - 3), 4, 4);
    return m->size;
}

size_t mutate_tables(Mutation m, size_t part) {
    enum { EXTENSION_AT = 8, TABLES_SIZE_AT = 16, HEADER_SIZE = 24 };
    Range range = find_part(m.input, m.size, part);
    const uint8_t *file = m.input + range.start;
    if (range.size >= HEADER_SIZE && memcmp(file + EXTENSION_AT, "eh00", 4) == 0)
        range.size = (size_t)MIN(range.size, read_little_endian(file + TABLES_SIZE_AT, 8));
    return mutate_in_place(&m, range);
}

size_t mutate_method(Mutation m, const char *name) {
    const uint8_t *found = memmem(m.input, m.size, name, strlen(name));
    size_t end = found ? (size_t)(found - m.input) : 0;
    size_t reach = (size_t)128 << draw(&m, 6);
    size_t size = MIN(end, reach);
    return mutate_in_place(&m, (Range){end - size, size});
}

size_t mutate_blob(Mutation m, const char *magic) {
    enum { MAGIC_AT = 4, TABLES_SIZE_AT = 14, HEADER_SIZE = 32 };
    Range chosen = {0};
    size_t total = 0;
    for (size_t start = 0; start + HEADER_SIZE <= m.size; start += 4) {
        if (memcmp(m.input + start + MAGIC_AT, magic, 4) != 0) continue;
        uint64_t size = HEADER_SIZE + read_little_endian(m.input + start + TABLES_SIZE_AT, 4);
        Range blob = {start, (size_t)MIN(size, m.size - start)};
        total += blob.size;
        if (draw(&m, total) < blob.size) chosen = blob;
    }
    return mutate_in_place(&m, chosen);
}
