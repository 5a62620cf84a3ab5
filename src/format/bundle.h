/* A .bpte file: a FlatBuffer that holds a whole .pte file, beside test cases for it. */
#pragma once

#include "format/source.h"

/* If the source is a bundle, narrows it to the program inside. */
bool bundle_unwrap(Source *source, Error *error);
