/* Knows by their first bytes the files that people pass by mistake. */
#pragma once

#include "base/error.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* NULL if the kind is unknown. */
const pteron_file_kind *file_kind_of(const void *bytes, size_t size);

/* Says that `subject`, which starts with these bytes, is not `wanted`, and what it is instead. */
void error_set_wrong_kind(Error *error, const char *subject, const void *start, size_t size,
                          const char *wanted, const char *fix);
