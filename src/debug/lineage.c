#include "debug/lineage.h"

#include <stdlib.h>
#include <string.h>

#include "base/limits.h"
#include "runtime/objects.h"

/* No reader goes so far, and each new one is looked for among the others. */
enum { MAX_CITED = 1024 };

static bool cite_node(Citations *citations, const pteron_graph_node *node, Arena *arena) {
    if (citations->nodes.count == MAX_CITED) return true;
    for (size_t i = 0; i < citations->nodes.count; i++)
        if (citations->nodes.items[i] == node) return true;
    return LIST_PUSH(arena, &citations->nodes, node);
}

static bool cite_line(Citations *citations, const pteron_source_line *line, Arena *arena) {
    if (citations->lines.count == MAX_CITED) return true;
    for (size_t i = 0; i < citations->lines.count; i++)
        if (citations->lines.items[i] == line) return true;
    return !line || LIST_PUSH(arena, &citations->lines, line);
}

bool citations_add(Citations *citations, const pteron_provenance *provenance, Arena *arena) {
    for (size_t i = 0; i < provenance->node_count; i++)
        TRY(cite_node(citations, provenance->nodes[i], arena));
    for (size_t i = 0; i < provenance->line_count; i++)
        TRY(cite_line(citations, provenance->lines[i], arena));
    return true;
}

static bool choose_method(pteron_lineage *lineage, const char *name, Error *error) {
    for (uint32_t i = 0; i < lineage->file.methods.count; i++) {
        lineage->method = &lineage->file.methods.items[i];
        if (strcmp(lineage->method->name, name) == 0) return true;
    }
    return FAIL(error, ARGUMENT, "the lineage has no operators of the method '%s'; choose another",
                name);
}

static bool choose_graph(pteron_lineage *lineage, const char *name, const char *fingerprint,
                         Error *error) {
    const FxGraph *graphs = lineage->method->graphs.items;
    uint32_t count = lineage->method->graphs.count;
    TRY(graphs);
    lineage->graph = name ? NULL : &graphs[count - 1];
    for (uint32_t i = 0; i < count; i++)
        if (name ? strcmp(graphs[i].name, name) == 0
                 : fingerprint && strcmp(graphs[i].fingerprint, fingerprint) == 0)
            lineage->graph = &graphs[i];
    if (lineage->graph) return true;
    error_set(error, PTERON_ERROR_ARGUMENT, "there is no graph '%s'; choose one of:", name);
    for (uint32_t i = 1; i <= count; i++)
        error_append(error, " %s%s", graphs[i % count].name, i < count ? "," : "");
    return false;
}

/* The line of a quantizer is that of some neighbor, so it serves only if there is no other. */
static bool trace_operator(pteron_lineage *lineage, const RecordedOperator *recorded,
                           pteron_traced_operator *out_operator) {
    Arena *arena = &lineage->arena;
    Citations citations = {0};
    const pteron_source_line *fallback = NULL;
    for (uint32_t i = 0; i < recorded->cover.count; i++) {
        uint32_t index = recorded->cover.items[i];
        const pteron_source_line *own =
            lineage->method->graphs.items[0].nodes.items[index].info.source;
        const Descent *descent = &lineage->ancestry.descents[index];
        if (!fallback) fallback = own;
        for (size_t k = 0; k < MIN(descent->nodes.count, (size_t)MAX_CITED); k++) {
            uint32_t relative = descent->nodes.items[k];
            const pteron_graph_node *node = &lineage->info.nodes[relative];
            TRY(cite_node(&citations, node, arena));
            if (lineage->graph->nodes.items[relative].role != ROLE_QUANTIZATION)
                TRY(cite_line(&citations, node->source ? node->source : own, arena));
        }
    }
    if (!citations.lines.count) TRY(cite_line(&citations, fallback, arena));
    *out_operator =
        (pteron_traced_operator){recorded->id, recorded->name, citations_provenance(&citations)};
    return table_put(arena, &lineage->operators, &recorded->id, sizeof recorded->id, out_operator);
}

static bool link_nodes_and_operators(pteron_lineage *lineage) {
    typedef LIST(pteron_operator_id) Workers;
    Arena *arena = &lineage->arena;
    pteron_lineage_info *info = &lineage->info;
    info->node_count = lineage->graph->nodes.count;
    info->operator_count = lineage->method->operators.count;
    pteron_graph_node *nodes = ARENA_NEW(arena, pteron_graph_node, info->node_count);
    pteron_traced_operator *operators =
        ARENA_NEW(arena, pteron_traced_operator, info->operator_count);
    Workers *workers = ARENA_NEW(arena, Workers, info->node_count);
    TRY(nodes && operators && workers);
    info->nodes = nodes;
    info->operators = operators;

    for (size_t i = 0; i < info->node_count; i++) {
        nodes[i] = lineage->graph->nodes.items[i].info;
        nodes[i].handle = lineage->ancestry.handles[i];
    }
    for (size_t i = 0; i < info->operator_count; i++) {
        TRY(trace_operator(lineage, &lineage->method->operators.items[i], &operators[i]));
        for (size_t k = 0; k < operators[i].provenance.node_count; k++) {
            ptrdiff_t at = operators[i].provenance.nodes[k] - nodes;
            TRY(LIST_PUSH(arena, &workers[at], operators[i].id));
            nodes[at].operators = workers[at].items;
            nodes[at].operator_count = workers[at].count;
        }
    }
    return true;
}

static bool list_names(pteron_lineage *lineage) {
    const RecordedMethod *method = lineage->method;
    const FxGraph *edge = &method->graphs.items[0];
    const char **graphs = ARENA_NEW(&lineage->arena, const char *, method->graphs.count);
    const char **inserted = ARENA_NEW(&lineage->arena, const char *, edge->nodes.count);
    TRY(graphs && inserted);
    pteron_lineage_info *info = &lineage->info;
    *info = (pteron_lineage_info){method->name, lineage->graph->name, graphs, method->graphs.count,
                                  .inserted = inserted};
    for (uint32_t i = 0; i < method->graphs.count; i++)
        graphs[i] = method->graphs.items[(i + 1) % method->graphs.count].name;
    for (uint32_t i = 0; i < edge->nodes.count; i++)
        if (lineage->ancestry.descents[i].is_inserted)
            inserted[info->inserted_count++] = edge->nodes.items[i].info.name;
    return true;
}

static bool read_and_trace(pteron_lineage *lineage, pteron_program *program,
                           const pteron_subject *subject, const char *fingerprint, Error *error) {
    uint32_t method;
    TRY(program_find_method(program, subject->method, &method, error));
    Arena *arena = &lineage->arena;
    const char *digest = program_digest(program, error);
    return digest && lineage_file_read(subject->lineage, digest, arena, &lineage->file, error) &&
           choose_method(lineage, program->methods[method].name, error) &&
           choose_graph(lineage, subject->graph, fingerprint, error) &&
           ancestry_trace(&lineage->method->graphs.items[0], lineage->graph,
                          lineage->file.identifier_count, arena, &lineage->ancestry, error) &&
           list_names(lineage) && link_nodes_and_operators(lineage);
}

static bool open_lineage(pteron_program *program, const pteron_subject *subject,
                         const char *fingerprint, pteron_lineage **out_lineage, Error *error) {
    pteron_lineage *lineage = calloc(1, sizeof *lineage);
    TRY(lineage);
    lineage->arena.limit = (uint64_t)MAX_LINEAGE_MEBIBYTES << 20;
    if (read_and_trace(lineage, program, subject, fingerprint, error)) {
        lineage->arena.limit = 0;
        *out_lineage = lineage;
        return true;
    }
    if (lineage->arena.is_spent) {
        error_clear(error);
        error_set(error, PTERON_ERROR_UNSUPPORTED,
                  "the lineage needs more than %d MiB to trace; record a smaller model",
                  MAX_LINEAGE_MEBIBYTES);
    }
    pteron_lineage_release(lineage);
    return false;
}

bool lineage_fail_absent(const pteron_program *program, Error *error) {
    return FAIL(error, IO, "%s has no lineage beside it; export it under pteron.lineage.record()",
                program->pte.files[0].name);
}

bool lineage_open_if_any(pteron_program *program, const pteron_subject *subject,
                         const char *fingerprint, pteron_lineage **out_lineage, Error *error) {
    *out_lineage = NULL;
    if (subject->lineage) return open_lineage(program, subject, fingerprint, out_lineage, error);

    Text path = {0};
    text_printf(&path, "%s.lineage", program->pte.files[0].name);
    pteron_subject beside = {subject->method, subject->graph, &(pteron_source){path.chars}};
    bool ok = !path.failed;
    if (ok && program->pte.files[0].file && file_exists(path.chars))
        ok = open_lineage(program, &beside, fingerprint, out_lineage, error);
    else if (subject->graph)
        ok = lineage_fail_absent(program, error);
    text_free(&path);
    return ok;
}

Partner lineage_partner(const pteron_lineage *lineage, pteron_operator_id id, uint32_t result) {
    const pteron_traced_operator *traced = pteron_lineage_find(lineage, id);
    if (!traced) return (Partner){0};
    Numbers values = lineage->method->operators.items[traced - lineage->info.operators].values;
    if (result >= values.count || !values.items[result]) return (Partner){0};
    return lineage->ancestry.descents[values.items[result] - 1].partner;
}

bool lineage_is_channels_last(const pteron_lineage *lineage, pteron_operator_id id) {
    const pteron_traced_operator *traced = pteron_lineage_find(lineage, id);
    return traced &&
           lineage->method->operators.items[traced - lineage->info.operators].is_channels_last;
}

pteron_status pteron_lineage_open(pteron_program *program, const pteron_lineage_options *options,
                                  pteron_lineage **out_lineage, pteron_error *error) {
    Error fallback;
    error = api_begin(error, &fallback);
    if (out_lineage) *out_lineage = NULL;
    pteron_lineage_options known;
    return api_end(api_require(program && out_lineage, "an argument", error) &&
                       api_options(&known, sizeof known, options, error) &&
                       lineage_open_if_any(program, &known.subject, NULL, out_lineage, error) &&
                       (*out_lineage || lineage_fail_absent(program, error)),
                   error);
}

const pteron_lineage_info *pteron_lineage_describe(const pteron_lineage *lineage) {
    return lineage ? &lineage->info : NULL;
}

const pteron_traced_operator *pteron_lineage_find(const pteron_lineage *lineage,
                                                  pteron_operator_id id) {
    return lineage ? table_get(&lineage->operators, &id, sizeof id) : NULL;
}

void pteron_lineage_release(pteron_lineage *lineage) {
    if (!lineage) return;
    arena_free(&lineage->arena);
    free(lineage);
}

void pteron_error_add_source(pteron_error *error, pteron_program *program, const char *method) {
    if (!error || !error->blames_operator) return;
    if (program && error_is_set(&program->refusal)) method = program->refused_method;
    pteron_lineage_options options = {sizeof options, {method}};
    pteron_lineage *lineage;
    if (pteron_lineage_open(program, &options, &lineage, NULL) != PTERON_OK) return;
    const pteron_traced_operator *culprit = pteron_lineage_find(lineage, error->culprit);
    if (culprit && culprit->provenance.line_count) {
        const pteron_source_line *source = culprit->provenance.lines[0];
        error_append(error, " (%s:%u: %s)", source->file, source->line, source->text);
    }
    pteron_lineage_release(lineage);
}
