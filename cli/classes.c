#include "classes.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "file.h"
#include "tensor.h"
#include "terminal.h"

/* Wide enough for a softmax that was rounded to bfloat16. */
static const double PROBABILITY_SUM_TOLERANCE = 0.01;

static const char BYTE_ORDER_MARK[] = "\xef\xbb\xbf";
static const char ONE_ON_EACH_LINE[] = "write one label on each line";

bool labels_read(const char *path, LabelList *out_labels) {
    *out_labels = (LabelList){0};
    Bytes file;
    if (!file_read(path, file_is_plain_text, &file)) return false;
    out_labels->text = file.data;
    const pteron_file_kind *kind = pteron_file_identify(file.data, file.size);
    if (kind) return file_fail_wrong_kind(path, file, "a list of labels", ONE_ON_EACH_LINE);
    if (strlen(file.data) != file.size) return FAIL("%s is not text; save it as UTF-8", path);

    size_t mark_size = strlen(BYTE_ORDER_MARK);
    if (strncmp(file.data, BYTE_ORDER_MARK, mark_size) == 0) {
        file = (Bytes){file.data + mark_size, file.size - mark_size};
    }
    while (file.size > 0 && isspace((unsigned char)file.data[file.size - 1])) {
        file.data[--file.size] = '\0';
    }
    if (file.size == 0) return FAIL("%s is empty; %s", path, ONE_ON_EACH_LINE);

    out_labels->count = 1;
    for (size_t i = 0; i < file.size; i++) {
        out_labels->count += file.data[i] == '\n';
    }
    out_labels->names = (const char **)allocate(out_labels->count, sizeof(const char *));
    char *line = file.data;
    for (size_t i = 0; i < out_labels->count; i++) {
        size_t length = strcspn(line, "\n");
        if (length > 0 && line[length - 1] == '\r') line[length - 1] = '\0';
        line[length] = '\0';
        out_labels->names[i] = line;
        line += length + 1;
    }
    return true;
}

LabelList labels_of_program(const pteron_program *program) {
    size_t count = 0;
    const pteron_tensor *texts = pteron_program_metadata(program, "labels", &count);
    LabelList labels = {.names = (const char **)allocate(count, sizeof(const char *))};
    for (size_t i = 0; i < count; i++) {
        if (texts[i].dtype != PTERON_UINT8) return labels;
        labels.names[i] = texts[i].data;
    }
    labels.count = count;
    return labels;
}

void labels_release(LabelList *labels) {
    free((void *)labels->names);
    free(labels->text);
}

bool labels_fit(const LabelList *labels, const pteron_tensor *scores) {
    uint32_t rank = scores->rank;
    while (rank > 1 && scores->shape[rank - 1] == 1) {
        rank--;
    }
    return labels->count > 0 && rank > 0 && (size_t)scores->shape[rank - 1] == labels->count;
}

/* NaN comes last, and ties keep the order of the labels. */
static int compare_best_first(const void *left, const void *right) {
    const RankedClass *a = left;
    const RankedClass *b = right;
    if (a->score > b->score) return -1;
    if (a->score < b->score) return 1;
    if (!isnan(a->score) != !isnan(b->score)) return isnan(a->score) ? 1 : -1;
    return (a->index > b->index) - (a->index < b->index);
}

static bool are_probabilities(const RankedClass *classes, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        if (classes[i].score < 0) return false;
        sum += classes[i].score;
    }
    return fabs(sum - 1) < PROBABILITY_SUM_TOLERANCE;
}

static void apply_softmax(RankedClass *best_first, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        best_first[i].probability = exp(best_first[i].score - best_first[0].score);
        sum += best_first[i].probability;
    }
    for (size_t i = 0; i < count; i++) {
        best_first[i].probability /= sum;
    }
}

RankedClass *classes_rank(const pteron_tensor *scores, size_t row, size_t count) {
    RankedClass *classes = allocate(count, sizeof *classes);
    for (size_t i = 0; i < count; i++) {
        double score = tensor_element(scores, row * count + i);
        classes[i] = (RankedClass){.index = i, .score = score, .probability = score};
    }
    qsort(classes, count, sizeof *classes, compare_best_first);
    if (!are_probabilities(classes, count)) apply_softmax(classes, count);
    return classes;
}
