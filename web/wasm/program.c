/* The exports that read a program. Both modules have them. */
#include "reply.h"
#include "runtime/objects.h"

IMPORT(guessReads) void host_guess_reads(bool guesses);
IMPORT(hasGuessed) bool host_has_guessed(void);

static void ask_for_blobs(const Pte *pte) {
    for (const PteMethod *method = pte->methods; method < pte->methods + pte->method_count;
         method++)
        for (uint32_t i = 0; i < method->instruction_count; i++) {
            const Delegate *delegate = method->instructions[i].delegate;
            if (delegate && delegate->blob.size)
                pte_read(pte, (FileRange){0, delegate->blob.offset, 1}, &(char){0}, &(Error){0});
        }
}

/* Opening reads many small parts of the files. So that it need not start again for each, it gets
 * zeros for those that are not at hand, and JavaScript then fetches them all. */
static bool open_or_guess(const pteron_source *files, size_t count, bool trust_export,
                          pteron_program **out_program, Error *error) {
    pteron_program_options options = {sizeof options, files + 1, count - 1, trust_export};
    host_guess_reads(true);
    pteron_program_open(files, &options, out_program, error);
    if (host_has_guessed()) {
        Pte pte;
        if (pte_open(&pte, files, files + 1, count - 1, &(Error){0})) ask_for_blobs(&pte);
        pte_close(&pte);
        pteron_program_release(*out_program);
        error_clear(error);
        error_set_not_yet(error);
    }
    host_guess_reads(false);
    return !error_is_set(error);
}

/* The first path is the .pte's, and the others are those of .ptd files. The program lasts as long
 * as the module, so nothing releases it. */
EXPORT(openProgram)
const char *open_program(const char *const *paths, size_t count, bool trust_export) {
    Reply *reply = reply_begin();
    pteron_source *files = ARENA_NEW(&reply->arena, pteron_source, count);
    for (size_t i = 0; files && i < count; i++)
        files[i].path = paths[i];
    pteron_program *program = NULL;
    bool can_run = files && open_or_guess(files, count, trust_export, &program, &reply->error) &&
                   pteron_program_check(program, &reply->error) == PTERON_OK;
    reply_put_pointer(reply, "program", program);
    return reply_end(reply, can_run);
}

typedef struct Hashing {
    Sha256 hash;
    uint64_t done;
} Hashing;

static bool hash_a_piece(Reply *reply, pteron_program *program) {
    enum { PIECE_BYTES = 1 << 20 };
    Hashing *so_far = reply->progress;
    if (!so_far) {
        TRY(so_far = reply->progress = ARENA_NEW(&reply->arena, Hashing, 1));
        sha256_begin(&so_far->hash);
    }
    uint64_t left = program->pte.files->size - so_far->done;
    FileRange piece = {0, so_far->done, MIN(left, (uint64_t)PIECE_BYTES)};
    Hashing further = {so_far->hash, so_far->done + piece.size};
    TRY(pte_hash(&program->pte, piece, &further.hash, &reply->error));
    *so_far = further;
    return piece.size < left ? error_set_not_yet(&reply->error)
                             : program_keep_digest(program, &so_far->hash) != NULL;
}

/* Goes before any call that would hash the file, which that could not do without waiting. */
EXPORT(hashProgram) const char *hash_program(pteron_program *program) {
    Reply *reply = reply_begin();
    return reply_end(reply, program->digest || hash_a_piece(reply, program));
}
