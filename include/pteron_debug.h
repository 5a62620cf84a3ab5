/* Finds the line of a model that gives wrong numbers or takes the time.
 *
 *     lineage      ties one method's operators to the nodes of a graph that it was exported from.
 *     comparison   the result of each operator, against PyTorch's.
 *     profile      the time of each dispatch.
 *
 * The conventions are those of pteron.h. What a `describe` or a `render` gives lives as long as its
 * object, which needs nothing that it was made from. */
#ifndef PTERON_DEBUG_H
#define PTERON_DEBUG_H

#include "pteron.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum pteron_report_format {
    PTERON_REPORT_JSON = 0,
    PTERON_REPORT_HTML,   /* one page that loads nothing; for a comparison or a profile */
    PTERON_REPORT_TRACE,  /* for Perfetto; for a profile */
    PTERON_REPORT_ETDUMP, /* for ExecuTorch's Inspector; for a profile */
} pteron_report_format;

typedef struct pteron_report {
    const char *bytes;
    size_t size;
} pteron_report;

/* Lineage */

typedef struct pteron_lineage pteron_lineage;

/* What all three are about. */
typedef struct pteron_subject {
    const char *method; /* "forward" by default */
    /* A name that was recorded, or "edge". The default is the last that was recorded; for a
     * comparison, the last that the reference fits. */
    const char *graph;
    const pteron_source *lineage; /* by default, the program's path with ".lineage" after it */
} pteron_subject;

typedef struct pteron_source_line {
    const char *file;
    uint32_t line;
    const char *text;
} pteron_source_line;

typedef struct pteron_graph_node {
    const char *name;
    const char *target;
    const char *module;                  /* its path, such as "layer1.0.conv1"; "" for the root */
    const pteron_source_line *source;    /* can be NULL */
    uint32_t handle;                     /* ExecuTorch's debug handle; 0 if the export removed it */
    const pteron_operator_id *operators; /* those that do its work */
    size_t operator_count;
} pteron_graph_node;

/* Where some work came from, in the order in which it is done. Without lineage it is empty. */
typedef struct pteron_provenance {
    const pteron_graph_node *const *nodes;
    size_t node_count;
    const pteron_source_line *const *lines;
    size_t line_count;
} pteron_provenance;

typedef struct pteron_traced_operator {
    pteron_operator_id id;
    const char *name;
    pteron_provenance provenance;
} pteron_traced_operator;

typedef struct pteron_lineage_info {
    const char *method;
    const char *graph;
    const char *const *graphs; /* all that could be chosen */
    size_t graph_count;
    const pteron_graph_node *nodes; /* of the chosen one */
    size_t node_count;
    const pteron_traced_operator *operators;
    size_t operator_count;
    /* Nodes of the edge graph that the chosen one lacks: quantizers, sizes and assertions. */
    const char *const *inserted;
    size_t inserted_count;
} pteron_lineage_info;

typedef struct pteron_lineage_options {
    size_t size;
    pteron_subject subject;
} pteron_lineage_options;

/* Carries the debug handles back to a graph. Fails if the lineage is damaged or is that of another
 * file, and, listing the nodes that found no match, if the graph is no ancestor. */
PTERON_API pteron_status pteron_lineage_open(pteron_program *program,
                                             const pteron_lineage_options *options,
                                             pteron_lineage **out_lineage, pteron_error *error);
PTERON_API const pteron_lineage_info *pteron_lineage_describe(const pteron_lineage *lineage);
/* NULL if nothing is known of the operator. */
PTERON_API const pteron_traced_operator *pteron_lineage_find(const pteron_lineage *lineage,
                                                             pteron_operator_id id);
PTERON_API pteron_status pteron_lineage_render(pteron_lineage *lineage, pteron_report_format format,
                                               pteron_report *out_report, pteron_error *error);
PTERON_API void pteron_lineage_release(pteron_lineage *lineage);

/* Adds the source line to the error of a failed run or check, if it blames an operator and there is
 * valid lineage beside the program. Only now is the lineage read. */
PTERON_API void pteron_error_add_source(pteron_error *error, pteron_program *program,
                                        const char *method);

/* Comparisons */

typedef struct pteron_comparison pteron_comparison;

/* Elements that are the same NaN or infinity on both sides count as equal. */
typedef struct pteron_difference {
    bool is_bad;
    double max_error;    /* infinite if there are `non_finite` ones */
    double magnitude;    /* the largest of the reference's finite elements */
    double mse;          /* these three are over the elements that are finite on both sides */
    double l1;           /* a sum */
    double snr;          /* in decibels */
    uint64_t non_finite; /* NaNs and infinities that only one side has */
    int64_t worst[PTERON_MAX_RANK];
    double got; /* at `worst` */
    double expected;
} pteron_difference;

typedef struct pteron_compared_value {
    pteron_operator_id id;
    const char *operator_name;
    const pteron_graph_node
        *node; /* whose result this is; NULL without lineage, and for an output */
    /* Of the operator, and of those before it whose results could not be compared. */
    pteron_provenance provenance;
    uint32_t rank;
    int64_t shape[PTERON_MAX_RANK];
    pteron_difference difference;
    /* It is right when each operator runs alone, and wrong in the fused kernel of a normal run.
     * The difference and the provenance are then that kernel's. */
    bool only_when_fused;
} pteron_compared_value;

typedef struct pteron_comparison_info {
    const char *method;
    const char *graph; /* NULL without lineage */
    bool has_reference;
    const pteron_compared_value *values; /* in the order of the file */
    size_t value_count;
    size_t operator_count;                  /* those that give or change a tensor */
    size_t uncompared_count;                /* those of them that are not among the values */
    const pteron_compared_value *first_bad; /* NULL if all is well */
    /* `first_bad` once more, from the reference's values for its inputs. If this is bad too, the
     * fault is in the operator or its weights; if not, it is drift. NULL without a reference, and
     * for an output. */
    const pteron_difference *rerun;
    /* For each of the values: NULL if it is a node's result. Otherwise it is a step on the way to
     * that, such as "bmm 1 of 2" within attention, or one of the method's, such as "output 0". */
    const char *const *parts;
} pteron_comparison_info;

typedef struct pteron_compare_options {
    size_t size;
    pteron_subject subject;
    /* From pteron.lineage.save_reference. It holds the inputs too, so pass none. Without one, a
     * value is bad if it holds a NaN or an infinity that is no part of a mask. Without lineage,
     * only the outputs are compared with it. */
    const pteron_source *reference;
    /* The error allowed, as a fraction of `magnitude`. The default is 1e-4; for float16, 1e-2; for
     * bfloat16, 5e-2. Integers must be equal. At the default, a result of a method with 16-bit
     * floats is bad only if it is also off on the reference's inputs. */
    double tolerance;
} pteron_compare_options;

/* Loads the program several times over, each time with fresh state. */
PTERON_API pteron_status pteron_compare(pteron_device *device, pteron_program *program,
                                        const pteron_compare_options *options,
                                        const pteron_tensor *inputs, size_t input_count,
                                        pteron_comparison **out_comparison, pteron_error *error);
PTERON_API const pteron_comparison_info *
pteron_comparison_describe(const pteron_comparison *comparison);
PTERON_API pteron_status pteron_comparison_render(pteron_comparison *comparison,
                                                  pteron_report_format format,
                                                  pteron_report *out_report, pteron_error *error);
PTERON_API void pteron_comparison_release(pteron_comparison *comparison);

/* Profiles */

typedef struct pteron_profile pteron_profile;

typedef struct pteron_work {
    double seconds;
    uint64_t flops;
    uint64_t bytes;
    size_t dispatches;
} pteron_work;

typedef struct pteron_profiled_dispatch {
    const char *kernel;
    double start_seconds;
    pteron_work work;
    const pteron_traced_operator *const *operators; /* the totals charge the first */
    size_t operator_count;
    pteron_provenance provenance;
} pteron_profiled_dispatch;

typedef struct pteron_total {
    const char *name;                 /* "" for work that has no such name */
    const pteron_source_line *source; /* in the totals by line */
    pteron_work work;
} pteron_total;

/* The longest comes first. */
typedef struct pteron_totals {
    const pteron_total *items;
    size_t count;
} pteron_totals;

typedef struct pteron_profile_info {
    const char *method;
    const char *graph; /* NULL without lineage */
    const char *device;
    pteron_work work;
    const pteron_profiled_dispatch *dispatches;
    size_t dispatch_count;
    pteron_totals by_operator;
    pteron_totals by_module; /* these two are empty without lineage */
    pteron_totals by_line;
    const pteron_dispatch_shapes *shapes; /* for each of the dispatches */
} pteron_profile_info;

typedef struct pteron_profile_options {
    size_t size;
    pteron_subject subject;
    size_t runs; /* after one to warm up; 5 by default. The median run is reported. */
} pteron_profile_options;

/* The runs change the session's state, as any run does. The adapter must have timestamps. */
PTERON_API pteron_status pteron_session_profile(pteron_session *session,
                                                const pteron_profile_options *options,
                                                const pteron_tensor *inputs, size_t input_count,
                                                pteron_profile **out_profile, pteron_error *error);
PTERON_API const pteron_profile_info *pteron_profile_describe(const pteron_profile *profile);
PTERON_API pteron_status pteron_profile_render(pteron_profile *profile, pteron_report_format format,
                                               pteron_report *out_report, pteron_error *error);
PTERON_API void pteron_profile_release(pteron_profile *profile);

#ifdef __cplusplus
}
#endif

#endif
