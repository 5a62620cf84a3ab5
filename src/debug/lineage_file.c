#include "debug/lineage_file.h"

#include <string.h>

#include "base/sha256.h"
#include "debug/cursor.h"

static bool next_digest_is(Cursor *c, const char *digest) {
    char recorded[SHA256_HEX_LENGTH];
    cursor_read(c, recorded, sizeof recorded);
    return memcmp(recorded, digest, sizeof recorded) == 0;
}

/* The first digest is that of all that follows it. */
static bool is_intact(Cursor *c) {
    uint64_t start = c->at + SHA256_HEX_LENGTH;
    ONLY_IF(start <= c->source->size);
    Sha256 hash;
    sha256_begin(&hash);
    sha256_add(&hash, c->source->bytes + start, (size_t)(c->source->size - start));
    char digest[SHA256_HEX_LENGTH + 1];
    sha256_end(&hash, digest);
    return next_digest_is(c, digest);
}

static Numbers decode_numbers(Cursor *c, uint64_t limit) {
    Numbers numbers;
    CURSOR_LIST(c, &numbers);
    for (uint32_t i = 0; i < numbers.count; i++)
        numbers.items[i] = cursor_index(c, limit);
    return numbers;
}

static void decode_sources(Cursor *c, LineageFile *file) {
    CURSOR_LIST(c, &file->files);
    for (uint32_t i = 0; i < file->files.count; i++) {
        file->files.items[i].path = cursor_string(c);
        file->files.items[i].text = cursor_string(c);
    }
    CURSOR_LIST(c, &file->lines);
    for (uint32_t i = 0; i < file->lines.count; i++) {
        pteron_source_line *line = &file->lines.items[i];
        uint32_t in = cursor_index(c, file->files.count);
        if (c->damaged) return;
        line->file = file->files.items[in].path;
        line->line = cursor_number(c);
        line->text = cursor_string(c);
    }
}

static void decode_node(Cursor *c, const LineageFile *file, uint32_t index, FxNode *node) {
    node->info.name = cursor_string(c);
    node->info.target = cursor_string(c);
    node->info.module = cursor_string(c);
    uint32_t line = cursor_index(c, (uint64_t)file->lines.count + 1);
    node->info.source = line ? &file->lines.items[line - 1] : NULL;
    node->info.handle = cursor_number(c);
    node->role = (NodeRole)cursor_index(c, ROLE_COUNT);
    node->item = cursor_number(c);
    CURSOR_LIST(c, &node->results);
    for (uint32_t i = 0; i < node->results.count; i++)
        node->results.items[i] = cursor_string(c);
    node->inputs = decode_numbers(c, index);
    node->chain = decode_numbers(c, file->identifier_count);
    node->absorbed = decode_numbers(c, file->identifier_count);
    c->damaged |= node->chain.count == 0;
}

static void decode_method(Cursor *c, const LineageFile *file, RecordedMethod *method) {
    method->name = cursor_string(c);
    CURSOR_LIST(c, &method->graphs);
    for (uint32_t i = 0; i < method->graphs.count; i++) {
        FxGraph *graph = &method->graphs.items[i];
        graph->name = cursor_string(c);
        graph->fingerprint = cursor_string(c);
        CURSOR_LIST(c, &graph->nodes);
        for (uint32_t k = 0; k < graph->nodes.count; k++)
            decode_node(c, file, k, &graph->nodes.items[k]);
    }
    c->damaged |= method->graphs.count == 0;
    if (c->damaged) return;

    uint64_t edge_nodes = method->graphs.items[0].nodes.count;
    CURSOR_LIST(c, &method->operators);
    for (uint32_t i = 0; i < method->operators.count; i++) {
        RecordedOperator *op = &method->operators.items[i];
        op->id.instruction = cursor_number(c);
        op->id.node_id = (int32_t)cursor_index(c, INT32_MAX) - 1;
        op->name = cursor_string(c);
        op->cover = decode_numbers(c, edge_nodes);
        op->values = decode_numbers(c, edge_nodes + 1);
        op->is_channels_last = cursor_index(c, 2);
    }
}

static bool decode(Cursor *c, const char *program_digest, LineageFile *out_file) {
    if (!is_intact(c)) return source_fail_damaged(c->source, c->error);
    if (!next_digest_is(c, program_digest))
        return FAIL(c->error, FORMAT,
                    "%s is stale: it was recorded for another .pte file; record the lineage again",
                    c->source->name);

    out_file->identifier_count = cursor_index(c, c->source->size);
    decode_sources(c, out_file);
    CURSOR_LIST(c, &out_file->methods);
    for (uint32_t i = 0; i < out_file->methods.count; i++)
        decode_method(c, out_file, &out_file->methods.items[i]);
    return (!c->damaged && c->at == c->source->size) || source_fail_damaged(c->source, c->error);
}

bool lineage_file_read(const pteron_source *from, const char *program_digest, Arena *arena,
                       LineageFile *out_file, Error *error) {
    Arena scratch = {0};
    Source source;
    Cursor c;
    /* Its fields are small and many, so it is read whole. */
    bool opened = source_open(&source, from, &scratch, error) &&
                  cursor_begin(&c, &source, "lineage", arena, error);
    arena->is_spent |= opened && source.size > arena->limit;
    opened &= !arena->is_spent;
    if (opened) source.bytes = source_view(&source, 0, source.size, &scratch, error);
    bool decoded = opened && source.bytes && decode(&c, program_digest, out_file);
    source_close(&source);
    arena_free(&scratch);
    return decoded;
}
