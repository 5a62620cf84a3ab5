/* A profile as an ETDump: a size-prefixed FlatBuffer, in ExecuTorch's schema. It is written from
 * the root down, since offsets point forward; each is filled in when its target is begun. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/numbers.h"
#include "debug/profile.h"

enum { ABSENT = 0, VTABLE_HEADER_BYTES = 4, OFFSET_BYTES = 4, MAX_NAME = 160 };

/* For each field of a table in the schema, its place in our layout of that table. */
typedef struct Layout {
    uint16_t size;
    int field_count;
    uint16_t places[8];
} Layout;

/* ETDump: version, run_data. RunData: name, bundled_input_index, allocators, events. */
static const Layout DUMP = {8, 2, {ABSENT, 4}};
static const Layout RUN = {12, 4, {4, ABSENT, ABSENT, 8}};
/* Event: profile_event. ProfileEvent: name, chain_index, instruction_id, delegate_debug_id_int,
 * delegate_debug_id_str, delegate_debug_metadata, start_time, end_time. */
static const Layout EVENT = {8, 1, {4}};
static const Layout KERNEL_SPAN = {32, 8, {4, ABSENT, 8, ABSENT, ABSENT, ABSENT, 16, 24}};
static const Layout DELEGATED_SPAN = {32, 8, {ABSENT, ABSENT, 8, ABSENT, 4, ABSENT, 16, 24}};

static void set(Text *out, size_t at, uint64_t value, int width) {
    for (int i = 0; i < width && !out->failed; i++)
        out->chars[at + (size_t)i] = (char)(value >> 8 * i);
}

/* Returns where the value lies. */
static size_t put(Text *out, uint64_t value, int width) {
    static const char ZEROS[sizeof(uint64_t)] = {0};
    size_t at = out->length;
    text_append(out, ZEROS, (size_t)width);
    set(out, at, value, width);
    return at;
}

/* Makes the offset at `link` point to what is written next. */
static void begin_target(Text *out, size_t link, size_t alignment) {
    put(out, 0, (int)(round_up(out->length, alignment) - out->length));
    set(out, link, out->length - link, OFFSET_BYTES);
}

/* Returns where the table starts. Its fields are zero. */
static size_t put_table(Text *out, size_t link, const Layout *layout) {
    put(out, 0, (int)(out->length % 2));
    size_t vtable = put(out, VTABLE_HEADER_BYTES + 2 * (uint64_t)layout->field_count, 2);
    put(out, layout->size, 2);
    for (int i = 0; i < layout->field_count; i++)
        put(out, layout->places[i], 2);
    begin_target(out, link, sizeof(uint64_t));
    size_t table = put(out, out->length - vtable, OFFSET_BYTES);
    for (int filled = OFFSET_BYTES; filled < layout->size; filled += OFFSET_BYTES)
        put(out, 0, OFFSET_BYTES);
    return table;
}

/* Returns where the first of its offsets lies. */
static size_t put_vector(Text *out, size_t link, size_t count) {
    begin_target(out, link, OFFSET_BYTES);
    size_t first = put(out, count, OFFSET_BYTES) + OFFSET_BYTES;
    for (size_t i = 0; i < count; i++)
        put(out, 0, OFFSET_BYTES);
    return first;
}

static void put_string(Text *out, size_t link, const char *string) {
    begin_target(out, link, OFFSET_BYTES);
    put(out, strlen(string), OFFSET_BYTES);
    text_append(out, string, strlen(string) + 1);
}

static void put_event(Text *out, size_t link, const char *name, pteron_operator_id id, double start,
                      double seconds) {
    size_t event = put_table(out, link, &EVENT);
    size_t span = put_table(out, event + 4, id.node_id < 0 ? &KERNEL_SPAN : &DELEGATED_SPAN);
    uint64_t start_ns = (uint64_t)llround(1e9 * start);
    set(out, span + 8, id.instruction, 4);
    set(out, span + 16, start_ns, 8);
    set(out, span + 24, start_ns + (uint64_t)llround(1e9 * seconds), 8);
    put_string(out, span + 4, name);
}

/* The Inspector tells a delegate's operators apart by name, so theirs start with their number. */
static void put_operator(Text *out, size_t link, const ProfiledOperator *op) {
    char numbered[MAX_NAME];
    pteron_operator_id id = op->traced.id;
    (void)snprintf(numbered, sizeof numbered, "%04d %s", id.node_id, op->traced.name);
    put_event(out, link, id.node_id < 0 ? op->traced.name : numbered, id, op->start_seconds,
              op->seconds);
}

static bool has_row(const ProfiledOperator *op) {
    return op->is_working || op->was_dispatched;
}

void write_etdump(const pteron_profile *profile, Text *out) {
    size_t size = put(out, 0, OFFSET_BYTES);
    size_t root = put(out, 0, OFFSET_BYTES);
    text_append(out, "ED00", 4);
    size_t run = put_table(out, put_vector(out, put_table(out, root, &DUMP) + 4, 1), &RUN);
    put_string(out, run + 4, "Execute");

    size_t count = 1;
    for (size_t i = 0; i < profile->operators.count; i++)
        count += has_row(profile->operators.items[i]);
    size_t link = put_vector(out, run + 8, count);
    for (size_t i = 0; i < profile->operators.count; i++) {
        if (!has_row(profile->operators.items[i])) continue;
        put_operator(out, link, profile->operators.items[i]);
        link += OFFSET_BYTES;
    }
    put_event(out, link, "Method::execute", (pteron_operator_id){UINT32_MAX, -1}, 0,
              profile->info.work.seconds);
    set(out, size, out->length - OFFSET_BYTES, OFFSET_BYTES);
}
