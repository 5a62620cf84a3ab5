/* Reading a tokenizer's files. A message calls the file "it". */
#pragma once

#include "span.h"

bool file_check_size(size_t size, Error *error);
bool file_is_missing(const char *path);
bool file_read_all(const char *path, Text *out_file, Error *error);

/* The start of a path, up to the name of its file. */
Span folder_of(const char *path);
Span without_byte_order_mark(Span file);
