/* What a program costs the host, from opening it to the end of its first run on an idle GPU. */
#pragma once

#include "draft.h"

typedef struct HostCost {
    double seconds;   /* of the processor, so that other jobs do not count */
    double megabytes; /* at the peak */
    size_t operators;
    pteron_error error;
} HostCost;

typedef void (*Author)(Draft *draft, int32_t size);

/* Each works in a process of its own, which gives it a peak of its own. */
HostCost cost_of_draft(Author author, int32_t size);
HostCost cost_of_file(const char *path);

/* Float tensors of rank 1. A result takes whatever size it is given. */
int32_t draft_vector_input(Draft *draft, int64_t size);
int32_t draft_vector_result(Draft *draft);
/* Jumps unless `condition` is true. */
uint32_t draft_jump(Draft *draft, int32_t condition, size_t target);
