/* Reads an output as rows of scores, one score for each line of a labels file. */
#pragma once

#include "pteron.h"

typedef struct LabelList {
    const char **names;
    size_t count;
    char *text; /* holds the names */
} LabelList;

typedef struct RankedClass {
    size_t index;
    double score;
    double probability;
} RankedClass;

/* Release the list even if this fails. */
bool labels_read(const char *path, LabelList *out_labels);
/* Those of its metadata, or none. The program must outlive them. */
LabelList labels_of_program(const pteron_program *program);
void labels_release(LabelList *labels);

/* Whether the last axis, not counting trailing axes of size 1, has a score for each label. */
bool labels_fit(const LabelList *labels, const pteron_tensor *scores);

/* The `count` classes of one row, best first, for the caller to free. Scores go through a softmax
 * unless they are probabilities already. */
RankedClass *classes_rank(const pteron_tensor *scores, size_t row, size_t count);
