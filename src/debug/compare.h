#pragma once

#include "debug/lineage.h"

struct pteron_comparison {
    Arena arena;
    pteron_comparison_info info;
    pteron_lineage *lineage; /* can be NULL */
    pteron_difference rerun;
};
