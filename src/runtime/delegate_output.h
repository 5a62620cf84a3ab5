#pragma once

#include "format/pte.h"

typedef struct DelegateOutput {
    FileRange blob;
    size_t output;
} DelegateOutput;

/* Fails unless this output of the method is one of a Vulkan delegate that nothing else reads. */
bool find_delegate_output(const Pte *pte, const PteMethod *method, size_t output, Arena *scratch,
                          DelegateOutput *out_found, Error *error);
