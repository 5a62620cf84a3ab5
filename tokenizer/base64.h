/* Bytes that a file writes in base64. */
#pragma once

#include "span.h"

/* Appends the bytes, of which there must be some. With no `out_bytes`, it only checks. */
bool base64_decode(Span digits, Text *out_bytes);
