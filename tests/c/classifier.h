/* The trained classifier, for tests that run it under strain. */
#pragma once

#include "rig.h"

/* A picture, and PyTorch's result for it. */
extern pteron_tensor ankle_boot;
extern pteron_tensor ankle_boot_scores;

typedef struct Classifier {
    pteron_program *program;
    pteron_model *model;
    pteron_session *session;
} Classifier;

/* For a group of tests, whose state is then a device. */
int classifier_set_up(void **state);
int classifier_tear_down(void **state);

/* It takes up where an earlier call failed. */
bool classifier_load(Classifier *classifier, pteron_device *device, Error *error);
/* A run that gives anything but PyTorch's result fails, with the status PTERON_OK. */
bool classifier_run(const Classifier *classifier, const pteron_run_options *options, Error *error);
void classifier_release(Classifier *classifier);
