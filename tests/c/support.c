#include "support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static uint64_t generator = 1;

/* Tests keep out of the user's home. That of the cache chooses its own folders. */
__attribute__((constructor)) static void go_without_a_pipeline_cache(void) {
    setenv("PTERON_CACHE", "", true);
}

void random_restart(uint64_t seed) {
    generator = seed * UINT64_C(0x9e3779b97f4a7c15);
}

uint64_t random_below(uint64_t limit) {
    generator = generator * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (generator >> 32) % limit;
}

File read_file(const char *path) {
    FILE *stream = fopen(path, "rb");
    assert_non_null(stream);
    assert_int_equal(fseek(stream, 0, SEEK_END), 0);
    long size = ftell(stream);
    assert_true(size > 0);
    File file = {malloc((size_t)size), (size_t)size};
    assert_non_null(file.bytes);
    assert_int_equal(fseek(stream, 0, SEEK_SET), 0);
    assert_int_equal(fread(file.bytes, 1, file.size, stream), file.size);
    assert_int_equal(fclose(stream), 0);
    return file;
}

void check_error(Error *error, pteron_status status, const char *words, const char *file,
                 int line) {
    if (error->status != status || !strstr(error->message, words)) {
        print_error("expected status %d with '%s', and got status %d with '%s'\n", status, words,
                    error->status, error->message);
        _fail(file, line);
    }
    error_clear(error);
}

#if defined(__SANITIZE_ADDRESS__)
/* Without this, the leak check itself crashes on a driver's threads. */
PTERON_API const char *__asan_default_options(void) {
    return "intercept_tls_get_addr=0:detect_stack_use_after_return=1";
}

/* Lavapipe's compiler never frees some of its tables. */
PTERON_API const char *__lsan_default_suppressions(void) {
    return "leak:libLLVM\n";
}

/* The globals of a driver that is unloaded would look like leaks, from nowhere. */
PTERON_API int dlclose(void *library) {
    (void)library;
    return 0;
}
#endif
