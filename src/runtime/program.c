#include <stdlib.h>
#include <string.h>

#include "base/limits.h"
#include "format/folder.h"
#include "format/lone_blob.h"
#include "import/import.h"
#include "runtime/certificate.h"
#include "runtime/unsupported.h"

static uint64_t state_bytes(const Graph *g) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < g->states.count; i++) {
        const Node *state = g->states.items[i].before;
        bytes += storage_bytes(&(Storage){weight_dtype(state), constant_count(g, state)});
    }
    return bytes;
}

/* Only building a method shows what state it has, and whether its operators' arguments are valid.
 */
static bool try_import(pteron_program *program, uint32_t index, Arena *scratch, uint64_t *work) {
    const PteMethod *method = &program->pte.methods[index];
    Error *refusal = &program->refusal;
    Graph g;
    TRY(graph_init(&g, scratch, refusal));
    g.work = *work;
    if (!import_method(&program->pte, method, &g)) {
        error_prepend(refusal, "%s, method '%s': ", program->pte.files[0].name, method->name);
        program->refused_method = method->name;
        return refusal->status != PTERON_ERROR_MEMORY;
    }
    *work = g.work;
    program->methods[index].state_bytes = state_bytes(&g);
    program->strict_refusals[index] = find_strict_refusals(method, &g, &program->pte.arena);
    return program->strict_refusals[index];
}

#define SLICED_CONSTANT \
    "a constant is a slice of a larger tensor, whose offset the exporter does not store"

/* Of what `pteron convert` writes: its methods, its metadata and the files beside it. */
enum { FOLDER_VERSION = 1 };

static void check_folder_version(pteron_program *program) {
    size_t count;
    const pteron_tensor *version = pteron_program_metadata(program, "pteron_folder", &count);
    if (version && (version->dtype != PTERON_INT64 || *(int64_t *)version->data != FOLDER_VERSION))
        error_set(
            &program->refusal, PTERON_ERROR_UNSUPPORTED,
            "%s was converted by a later Pteron; upgrade this one, or convert the model again",
            program->pte.files[0].name);
}

static bool examine(pteron_program *program, Arena *scratch, Error *error) {
    Pte *pte = &program->pte;
    TRY(program->strict_refusals = ARENA_NEW(&pte->arena, const char **, pte->method_count));
    TRY(program->methods = ARENA_NEW(&pte->arena, pteron_method_info, pte->method_count));
    for (uint32_t i = 0; i < pte->method_count; i++) {
        arena_recycle(scratch);
        if (describe_method(pte, &pte->methods[i], &pte->arena, scratch, &program->methods[i],
                            &program->has_sliced_constant, error))
            continue;
        error_prepend(error, "%s: ", pte->files[0].name);
        return false;
    }
    check_folder_version(program);
    TRY(list_unsupported(program, scratch));
    if (program->has_sliced_constant && !pte->is_trusted)
        error_set(&program->refusal, PTERON_ERROR_UNSUPPORTED,
                  "%s: " SLICED_CONSTANT
                  "; clone() it before exporting, or use pteron.export. If the "
                  "slice starts at element 0, load with trust_export (--trust-export, trustExport)",
                  pte->files[0].name);
    scratch->taken = 0; /* importing decodes the blobs again */
    uint64_t work = 0;
    for (uint32_t i = 0; i < pte->method_count && !error_is_set(&program->refusal); i++) {
        arena_recycle(scratch);
        TRY(try_import(program, i, scratch, &work));
    }
    return true;
}

/* Some operators need sizes that are fixed, and a blob does not say whether its own are. */
static bool examine_blob(pteron_program *program, Arena *scratch, Error *error) {
    TRY(examine(program, scratch, error));
    if (!error_is_set(&program->refusal)) return true;
    error_clear(&program->refusal);
    return pte_fix_blob_sizes(&program->pte) && examine(program, scratch, error);
}

/* A load repeats the imports that are tried here, so it needs no limit of its own. */
static bool check_program(pteron_program *program, bool is_read, Error *error) {
    Pte *pte = &program->pte;
    Arena scratch = {.limit =
                         ((uint64_t)MAX_GRAPH_MEBIBYTES << 20) + (is_read ? pte->files->size : 0)};
    is_read = is_read && (pte->is_lone_blob ? examine_blob : examine)(program, &scratch, error);
    if (!is_read && (pte->arena.is_spent || scratch.is_spent)) {
        error_clear(error);
        error_set(error, PTERON_ERROR_UNSUPPORTED, "%s needs more than %d MiB for its %s; split it",
                  pte->files->name, scratch.is_spent ? MAX_GRAPH_MEBIBYTES : MAX_TABLE_MEBIBYTES,
                  scratch.is_spent ? "graphs" : "tables");
    }
    arena_free(&scratch);
    return is_read;
}

static void free_program(pteron_program *program) {
    pte_close(&program->pte);
    free(program->digest);
    free(program);
}

/* For a program whose file has been opened, or has failed to. */
static bool hand_over(pteron_program *program, bool is_read, pteron_program **out_program,
                      Error *error) {
    program->references = 1;
    if (check_program(program, is_read, error))
        *out_program = program;
    else
        free_program(program);
    return *out_program;
}

static bool open_program(const pteron_source *source, const pteron_program_options *given,
                         pteron_program **out_program, Error *error) {
    TRY(api_require(out_program, "out_program", error));
    *out_program = NULL;
    pteron_program_options options;
    TRY(api_options(&options, sizeof options, given, error));
    TRY(api_require(options.data || !options.data_count, "the list of .ptd files", error));

    pteron_program *program = calloc(1, sizeof *program);
    TRY(program);
    Arena paths = {0};
    ProgramFiles files = {source, options.data, options.data_count};
    bool is_read = folder_resolve(&files, &paths, error) &&
                   pte_open(&program->pte, files.program, files.data, files.data_count, error);
    arena_free(&paths);
    program->pte.is_trusted = options.trust_export;
    return hand_over(program, is_read, out_program, error);
}

static bool open_blob(const pteron_source *blob, const pteron_blob_options *given,
                      pteron_program **out_program, Error *error) {
    TRY(api_require(out_program, "out_program", error));
    *out_program = NULL;
    pteron_blob_options options;
    TRY(api_options(&options, sizeof options, given, error));

    pteron_program *program = calloc(1, sizeof *program);
    TRY(program);
    bool is_read = pte_open_blob(&program->pte, blob, &options, error);
    program->pte.is_trusted = options.trust_export;
    return hand_over(program, is_read, out_program, error);
}

pteron_status pteron_program_open_blob(const pteron_source *blob,
                                       const pteron_blob_options *options,
                                       pteron_program **out_program, pteron_error *error) {
    Error fallback;
    error = api_begin(error, &fallback);
    return api_end(open_blob(blob, options, out_program, error), error);
}

pteron_status pteron_program_open(const pteron_source *source,
                                  const pteron_program_options *options,
                                  pteron_program **out_program, pteron_error *error) {
    Error fallback;
    error = api_begin(error, &fallback);
    return api_end(open_program(source, options, out_program, error), error);
}

void pteron_program_release(pteron_program *program) {
    if (program && --program->references == 0) free_program(program);
}

pteron_status pteron_program_check(const pteron_program *program, pteron_error *error) {
    Error fallback;
    error = api_begin(error, &fallback);
    if (api_require(program, "the program", error)) *error = program->refusal;
    return error->status;
}

const char *program_digest(pteron_program *program, Error *error) {
    if (program->digest) return program->digest;
    Sha256 hash;
    sha256_begin(&hash);
    return pte_hash(&program->pte, (FileRange){.size = program->pte.files->size}, &hash, error)
               ? program_keep_digest(program, &hash)
               : NULL;
}

const char *program_keep_digest(pteron_program *program, Sha256 *hash) {
    char hex[SHA256_HEX_LENGTH + 1];
    sha256_end(hash, hex);
    return publish_once(&program->digest, strdup(hex)) ? program->digest : NULL;
}

const char *pteron_program_warning(const pteron_program *program) {
    if (!program || !program->has_sliced_constant || !program->pte.is_trusted) return NULL;
    return SLICED_CONSTANT
        ", so results may be wrong; clone() it before exporting, or use pteron.export";
}

size_t pteron_program_method_count(const pteron_program *program) {
    return program ? program->pte.method_count : 0;
}

const pteron_method_info *pteron_program_method(const pteron_program *program, size_t index) {
    return index < pteron_program_method_count(program) ? &program->methods[index] : NULL;
}

bool program_find_method(const pteron_program *program, const char *name, uint32_t *out_index,
                         Error *error) {
    if (!name) name = "forward";
    for (*out_index = 0; *out_index < program->pte.method_count; ++*out_index)
        if (strcmp(program->methods[*out_index].name, name) == 0) return true;
    error_set(error, PTERON_ERROR_ARGUMENT, "there is no method '%s'; choose one of:", name);
    for (uint32_t i = 0; i < program->pte.method_count; i++)
        error_append(error, "%s %s", i ? "," : "", program->methods[i].name);
    return false;
}

const pteron_tensor *pteron_program_metadata(const pteron_program *program, const char *name,
                                             size_t *out_count) {
    uint32_t index;
    bool is_found = program && name && program_find_method(program, name, &index, &(Error){0});
    const pteron_method_info *method = is_found ? &program->methods[index] : NULL;
    if (out_count) *out_count = method && method->constants ? method->output_count : 0;
    return method ? method->constants : NULL;
}

pteron_status pteron_program_find_method(const pteron_program *program, const char *name,
                                         const pteron_method_info **out_method,
                                         pteron_error *error) {
    Error fallback;
    error = api_begin(error, &fallback);
    uint32_t index = 0;
    bool found = api_require(program && out_method, "an argument", error) &&
                 program_find_method(program, name, &index, error);
    if (out_method) *out_method = found ? &program->methods[index] : NULL;
    return api_end(found, error);
}
