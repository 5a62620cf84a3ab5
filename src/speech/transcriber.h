#pragma once

#include "base/error.h"
#include "pteron_transcribe.h"

/* `*transcriber` starts as NULL, and is NULL again after a failure. Resumable. */
bool transcriber_create(pteron_model *model, const pteron_transcriber_options *options,
                        pteron_transcriber **transcriber, Error *error);
