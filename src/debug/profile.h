#pragma once

#include "base/text.h"
#include "debug/lineage.h"

typedef struct ProfiledOperator {
    pteron_traced_operator traced;
    bool is_working; /* it gives or changes a tensor */
    bool was_dispatched;
    double start_seconds; /* of the first dispatch that covers it */
    double seconds;       /* 0 if it is a view, or is fused into another */
} ProfiledOperator;

struct pteron_profile {
    Arena arena;
    pteron_profile_info info;
    pteron_lineage *lineage;            /* can be NULL */
    LIST(ProfiledOperator *) operators; /* in the order of the file */
};

void write_etdump(const pteron_profile *profile, Text *out);
