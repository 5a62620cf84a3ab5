#include "classifier.h"

#include <math.h>
#include <stdlib.h>

static File files[2];
pteron_tensor ankle_boot;
pteron_tensor ankle_boot_scores;

int classifier_set_up(void **state) {
    files[0] = read_file(FASHION "ankle_boot.npy");
    files[1] = read_file(FASHION "expected.npy");
    return pteron_npy_parse(files[0].bytes, files[0].size, &ankle_boot, NULL) ||
           pteron_npy_parse(files[1].bytes, files[1].size, &ankle_boot_scores, NULL) ||
           open_device(state);
}

int classifier_tear_down(void **state) {
    free(files[0].bytes);
    free(files[1].bytes);
    return close_device(state);
}

bool classifier_load(Classifier *c, pteron_device *device, Error *error) {
    static const pteron_source MODEL = {FASHION "model.pte"};
    return (c->program || pteron_program_open(&MODEL, NULL, &c->program, error) == PTERON_OK) &&
           (c->model ||
            pteron_model_load(device, c->program, NULL, &c->model, error) == PTERON_OK) &&
           (c->session || pteron_session_create(c->model, &c->session, error) == PTERON_OK);
}

bool classifier_run(const Classifier *c, const pteron_run_options *options, Error *error) {
    pteron_tensor scores = {0};
    TRY(pteron_session_run(c->session, options, &ankle_boot, 1, &scores, 1, error) == PTERON_OK);
    TRY(scores.size == ankle_boot_scores.size);
    for (size_t i = 0; i < ankle_boot_scores.size / sizeof(float); i++)
        TRY(fabsf(floats(scores)[i] - floats(ankle_boot_scores)[i]) < 1e-4F);
    return true;
}

void classifier_release(Classifier *c) {
    pteron_session_release(c->session);
    pteron_model_release(c->model);
    pteron_program_release(c->program);
    *c = (Classifier){0};
}
