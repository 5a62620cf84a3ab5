/* The objects behind the public handles. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/api.h"
#include "base/host_buffer.h"
#include "format/pte.h"
#include "plan/plan.h"
#include "runtime/conversion.h"
#include "runtime/probes.h"

struct pteron_program {
    atomic_int references;
    Pte pte;
    pteron_method_info *methods;
    const char ***strict_refusals; /* by method and output */
    _Atomic(char *) digest;        /* NULL until it is asked for */
    bool has_sliced_constant;
    Error refusal;              /* why it cannot run, if it cannot */
    const char *refused_method; /* that of the operator which this blames */
};

struct pteron_device {
    atomic_int references;
    Gpu *gpu;
    Pipelines pipelines;
    DeviceProfile profile;
    bool (*is_interrupted)(void *context);
    void *context;
};

/* The device is fit for use once `probes`, which starts as zeros, has been run on it. */
bool device_create(const pteron_device_options *options, Probes *probes, pteron_device **out_device,
                   Error *error);
/* Fails if the caller has interrupted the call. */
bool device_goes_on(const pteron_device *device, Error *error);

/* The parts of a state that do not start as zeros. */
typedef struct InitialValue {
    LIST(Piece) pieces;
} InitialValue;

typedef struct Method {
    Graph graph;
    Place *weights;               /* by node */
    InitialValue *initial_values; /* by state */
} Method;

/* Changes a method's graph between the import and the passes, for a load that debugs. */
typedef struct GraphEditor {
    bool (*edit)(const void *context, Graph *g);
    const void *context;
    uint32_t method;
} GraphEditor;

struct pteron_model {
    atomic_int references;
    pteron_device *device;
    pteron_program *program;
    Arena arena;
    Method *methods;
    LIST(Buffer *) weight_buffers;
    uint64_t weight_bytes;
};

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
    HostBuffer *outputs; /* for callers who bring no buffer */
    uint64_t runs;       /* since its random numbers were seeded */
} SessionMethod;

typedef struct SessionState {
    uint64_t shared_key;
    const InitialValue *initial;
    Buffer buffer;
} SessionState;

typedef struct Scope {
    pthread_t thread;
    pteron_certificate *certificate;
} Scope;

struct pteron_session {
    pteron_model *model;
    const Method *methods; /* the model's, unless the session is the library's own */
    size_t method_count;
    Arena arena;
    Workspace workspace;
    SessionMethod *held; /* by method */
    LIST(SessionState *) states;
    bool has_unproven_state; /* work that writes it was submitted, and its run has not ended well */
    bool is_spoiled;         /* and has failed */
    uint64_t seed;
    Tuning tuning;
    HostBuffer conversion;
    HostBuffer spans; /* of the dispatches of a stage that is timed */
    LIST(Scope) scopes;
    pteron_run_report report;
    Error reason; /* why the latest run skipped nothing */
};

bool model_load(pteron_device *device, pteron_program *program, const pteron_model_options *given,
                const GraphEditor *editor, pteron_model **out_model, Error *error);

bool program_find_method(const pteron_program *program, const char *name, uint32_t *out_index,
                         Error *error);
/* The SHA-256 of the .pte, in hex. It is worked out once; NULL on failure. */
const char *program_digest(pteron_program *program, Error *error);
/* For a caller who has hashed the whole .pte itself. */
const char *program_keep_digest(pteron_program *program, Sha256 *hash);

bool session_create(pteron_model *model, const Method *methods, size_t count,
                    pteron_session **out_session, Error *error);
