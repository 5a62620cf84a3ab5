/* The objects behind the public handles. */
#pragma once

#include <stdatomic.h>

#include "format/pte.h"
#include "plan/plan.h"

struct pteron_program {
    atomic_int references;
    Pte pte;
    pteron_method_info *methods;
    bool is_doubtful;
    Error obstacle; /* why it cannot run, if it cannot */
};

struct pteron_device {
    atomic_int references;
    Gpu *gpu;
    Pipelines pipelines;
};

typedef struct Method {
    Graph graph;
    Place *weights; /* by node */
} Method;

struct pteron_model {
    atomic_int references;
    pteron_device *device;
    pteron_program *program;
    Arena arena;
    Method *methods;
    LIST(Buffer *) weight_buffers;
    uint64_t weight_bytes;
};

/* Host memory that is reused, and grows as needed. */
typedef struct Bytes {
    uint8_t *data;
    size_t capacity;
} Bytes;

enum { PLANS_PER_STAGE = 8 };

/* The most recently used comes first. */
typedef struct PlanCache {
    Plan *plans[PLANS_PER_STAGE];
} PlanCache;

typedef struct SessionMethod {
    Number *values;
    Buffer **carried;
    Buffer **states;
    PlanCache *stages;
    Bytes *outputs; /* for callers who bring no buffer */
} SessionMethod;

typedef struct SessionState {
    const State *state;
    Buffer buffer;
    bool starts_as_zeros;
} SessionState;

struct pteron_session {
    pteron_model *model;
    Arena arena;
    Workspace workspace;
    SessionMethod *methods;
    LIST(SessionState *) states;
    Tuning tuning;
    Bytes conversion;
    pteron_run_report report;
};

/* Growing loses the contents, and counts as one of `*allocations`. */
bool bytes_reserve(Bytes *bytes, size_t size, uint64_t *allocations);

/* Every public function that can fail starts with api_begin, and returns api_end. */
Error *api_begin(pteron_error *given, Error *fallback);
pteron_status api_end(bool succeeded, Error *error);
/* Copies as much of the caller's options as it knows of. The rest stay zero. */
bool api_options(void *options, size_t size, const void *given, Error *error);
bool api_require(bool condition, const char *what, Error *error);

bool program_find_method(const pteron_program *program, const char *name, uint32_t *out_index,
                         Error *error);
