/* A graph that a test builds by hand, and runs on the adapter as a model's method is run. */
#pragma once

#include "graph/build.h"
#include "runtime/objects.h"
#include "support.h"

typedef struct Rig {
    Graph *g;
    Error error;
    pteron_program program;
    pteron_method_info info;
    pteron_model model;
    Method method;
    pteron_session *session;
} Rig;

/* Setups for a group of tests, whose state is then a device. With no adapter, they fail. */
int open_device(void **state);
int open_device_at_default_limits(void **state);
int close_device(void **state);

/* `state` is a test's. The rig must not move. */
void rig_begin(Rig *rig, void **state);
/* A float input, with these bounds on its sizes. */
Node *rig_input(Rig *rig, const int64_t *bounds, int rank);
/* A float input of exactly these sizes. */
Node *rig_fixed_input(Rig *rig, const int64_t *sizes, int rank);
void rig_output(Rig *rig, Node *output);
/* Ends the graph with its last output, and gives it a new session. */
void rig_compile(Rig *rig, Node *output);
/* Plans are cached by their sizes alone, so each tuning takes a new session. */
void rig_tune(Rig *rig, Tuning tuning);
/* Whether the adapter can run this tile of products, and compile it in seconds. */
bool rig_can_try(const Rig *rig, int tile);
void rig_end(Rig *rig);

/* These live as long as the rig. Elements are whole numbers, so sums of products are exact. */
pteron_tensor rig_random(Rig *rig, const int64_t *sizes, int rank);
pteron_tensor rig_zeros(Rig *rig, const int64_t *sizes, int rank);

/* Whether a run gives these outputs. If it does not, this prints the first difference. */
bool rig_gives(Rig *rig, const pteron_tensor *inputs, const pteron_tensor *expected,
               double tolerance);

/* Whether the last run had a dispatch of this kernel. */
bool rig_ran(const Rig *rig, const char *kernel);

static inline float *floats(pteron_tensor tensor) {
    return tensor.data;
}
