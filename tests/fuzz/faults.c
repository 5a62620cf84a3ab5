#include "faults.h"

#include <execinfo.h>
#include <string.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/numbers.h"
#include "require.h"
#include "runtime/precompile.h"

enum { CHAIN_LENGTH = 7, CHAIN_HASH_BITS = 26 };

static _Thread_local bool is_armed;
static bool is_precompiling;
static pteron_status struck;
static void *chain[CHAIN_LENGTH]; /* of the latest failure */
static int count;

static bool is_new_chain(void) {
    static uint8_t seen[(1 << CHAIN_HASH_BITS) / 8];
    void *callers[CHAIN_LENGTH] = {0};
    uint64_t hash = is_precompiling;
    for (int i = backtrace(callers, CHAIN_LENGTH); i--;)
        hash =
            (hash + (uintptr_t)callers[i] - (uintptr_t)faults_arm) * UINT64_C(0x9e3779b97f4a7c15);
    hash >>= 64 - CHAIN_HASH_BITS;
    bool is_new = !(seen[hash / 8] >> hash % 8 & 1);
    seen[hash / 8] |= 1U << hash % 8;
    if (is_new) memcpy((void *)chain, (void *)callers, sizeof chain);
    return is_new;
}

static bool strikes(pteron_status status) {
    if (!is_armed || !is_new_chain()) return false;
    is_armed = false;
    struck = is_precompiling ? PTERON_OK : status;
    count++;
    return true;
}

static bool memory_lasts(void) {
    return !strikes(PTERON_ERROR_MEMORY);
}

static bool gpu_works(Error *error) {
    return error_is_set(error) || !strikes(PTERON_ERROR_DEVICE) ||
           FAIL(error, DEVICE, "the GPU was made to fail");
}

void faults_arm(void) {
    is_armed = getenv("PTERON_FAULTS");
    struck = PTERON_OK;
}

/* A call can have been refused before the failure came. It must then be refused in the same words
 * without one. */
bool faults_struck(pteron_status status, const pteron_error *error) {
    static Error refusal;
    is_armed = false;
    if (struck && status == struck) return true;
    if ((struck && status == PTERON_OK) ||
        (error_is_set(&refusal) && strcmp(refusal.message, error->message) != 0)) {
        fprintf(stderr, "a failure gave \"%s\", and then \"%s\":\n", refusal.message,
                error->message);
        backtrace_symbols_fd(chain, CHAIN_LENGTH, STDERR_FILENO);
        abort();
    }
    refusal = struck ? *error : (Error){0};
    return struck;
}

__attribute__((destructor)) static void print_count(void) {
    fprintf(stderr, "failures injected: %d\n", count);
}

/* The linker sends calls of each of these functions here. */
#define FAIL_UNLESS(works, Result, name, parameters, ...) \
    Result __real_##name parameters;                      \
    Result __wrap_##name parameters {                     \
        return (works) ? __real_##name(__VA_ARGS__) : 0;  \
    }

/* NOLINTBEGIN(misc-use-internal-linkage) */
FAIL_UNLESS(memory_lasts(), void *, malloc, (size_t size), size)
FAIL_UNLESS(memory_lasts(), void *, calloc, (size_t n, size_t size), n, size)
FAIL_UNLESS(memory_lasts(), void *, realloc, (void *old, size_t size), old, size)
FAIL_UNLESS(memory_lasts(), void *, arena_alloc, (Arena * a, size_t n, size_t size), a, n, size)
FAIL_UNLESS(memory_lasts(), void *, arena_copy, (Arena * a, const void *bytes, size_t size), a,
            bytes, size)
FAIL_UNLESS(memory_lasts(), char *, arena_string, (Arena * a, const char *string), a, string)
FAIL_UNLESS(memory_lasts(), bool, list_make_room,
            (Arena * a, void *items, size_t n, size_t *capacity, size_t size), a, items, n,
            capacity, size)

FAIL_UNLESS(gpu_works(e), bool, gpu_check, (Gpu * gpu, Error *e), gpu, e)
FAIL_UNLESS(gpu_works(e), GpuBuffer *, gpu_buffer_create,
            (Gpu * gpu, GpuUsage usage, uint64_t size, Error *e), gpu, usage, size, e)
FAIL_UNLESS(gpu_works(e), bool, gpu_buffer_clear, (Gpu * gpu, GpuBuffer *b, Error *e), gpu, b, e)
FAIL_UNLESS(gpu_works(e), GpuCompilation *, gpu_compile_start,
            (Gpu * gpu, GpuShader *shaders, size_t n, Error *e), gpu, shaders, n, e)
FAIL_UNLESS(gpu_works(e), bool, gpu_compile_finish, (Gpu * gpu, GpuCompilation *c, Error *e), gpu,
            c, e)
FAIL_UNLESS(gpu_works(e), bool, gpu_submit, (Gpu * gpu, const GpuCommands *c, Error *e), gpu, c, e)
FAIL_UNLESS(gpu_works(e), bool, gpu_time,
            (Gpu * gpu, const GpuDispatch *dispatches, size_t n, GpuSpan *spans, Error *e), gpu,
            dispatches, n, spans, e)
FAIL_UNLESS(gpu_works(e), const uint8_t *, gpu_read_bytes, (Gpu * gpu, GpuRead *read, Error *e),
            gpu, read, e)

/* Work that is done ahead of its time may fail unreported. */
void __real_precompile_first_run(const pteron_model *model, PendingPipelines *pending);
void __wrap_precompile_first_run(const pteron_model *model, PendingPipelines *pending) {
    is_precompiling = true;
    __real_precompile_first_run(model, pending);
    is_precompiling = false;
}
/* NOLINTEND(misc-use-internal-linkage) */
