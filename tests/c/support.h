/* What every test needs: cmocka, seeded numbers, files and assertions on errors. */
#pragma once

/* cmocka.h includes none of what it uses. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/error.h"
#include "base/numbers.h"

#if defined(__clang_analyzer__) /* which cannot see that a failed assertion does not return */
#undef assert_non_null
#undef assert_true
#define assert_non_null(pointer) assert_true(pointer)
#define assert_true(condition) ((condition) ? (void)0 : __builtin_abort())
#endif

#define TEST(name) static void name(__attribute__((unused)) void **state)

#define SIZES(...) ((const int64_t[]){__VA_ARGS__})
#define COUNTED_SIZES(...) SIZES(__VA_ARGS__), (int)COUNT_OF(SIZES(__VA_ARGS__))

/* A number below `limit`. Every run of a test program draws the same ones. */
uint64_t random_below(uint64_t limit);
void random_restart(uint64_t seed);

typedef struct File {
    uint8_t *bytes; /* exactly `size` of them, so that the sanitizer sees a read past the end */
    size_t size;
} File;

File read_file(const char *path);

#define assert_no_error(error) assert_string_equal((error).message, "")
#define assert_error(error, status, words) \
    check_error(&(error), PTERON_ERROR_##status, words, __FILE__, __LINE__)

/* Fails unless the error has this status and holds these words. Then it clears the error. */
void check_error(Error *error, pteron_status status, const char *words, const char *file, int line);
