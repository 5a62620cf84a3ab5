/* One method as plain data: primitives in an order in which they can run, each with one result.
 *
 * Building never has to be checked step by step. After the first failure every builder returns a
 * harmless placeholder, and graph_ok tells at the end. */
#pragma once

#include "base/dtype.h"
#include "base/error.h"
#include "base/file_range.h"
#include "graph/expression.h"

typedef enum Primitive {
    /* Leaves. */
    PRIM_INPUT,
    PRIM_CONSTANT,
    PRIM_STATE,
    PRIM_IOTA,     /* 0, 1, 2... */
    PRIM_VARIABLE, /* of a loop: it holds what earlier stages have assigned to it */

    /* Views, which move no data. */
    PRIM_RESHAPE,
    PRIM_PERMUTE,
    PRIM_EXPAND,
    PRIM_SLICE,
    PRIM_RESTRIDE, /* any strides over an input of rank 1 */
    PRIM_CHOOSE,   /* the result of whichever branch ran */

    PRIM_MAP,     /* an expression of inputs that broadcast to the node's shape */
    PRIM_CONCAT,  /* inputs of the node's rank and type, along `axis` */
    PRIM_UPDATE,  /* the first input, with a slice of it replaced by the second */
    PRIM_SCATTER, /* the first input, with values put in: then come they, an index and its order */

    /* These work on the last axes of their inputs. Builders permute to suit, and as a result lies
     * in row-major order, images end up with their channels last. */
    PRIM_MATMUL,    /* [..., M, K] by [K, N] or by [..., K, N] */
    PRIM_CONV,      /* [G, B, D, H, W, C] by [G, KD, KH, KW, C, N] */
    PRIM_POOL,      /* [B, D, H, W, C], and for POOL_WEIGHTED [KD, KH, KW, C] */
    PRIM_REDUCE,    /* drops the last `axes` */
    PRIM_NORMALIZE, /* over the last `axes` */
    PRIM_SCAN,      /* a running sum, maximum or minimum */
    PRIM_SORT,      /* the positions of the elements in order, with equal ones as they came */
    PRIM_GATHER,    /* source and index, of the node's shape but for the source's `axis` */
    PRIM_SEARCH,    /* for each element of the second input, how many of the first are less */
    PRIM_CUTOFF,    /* the largest value that, with those above it, has weights that reach `goal` */
    PRIM_SPANS,     /* four integers for each row of a mask: see spans.wgsl */
    PRIM_ATTENTION, /* queries [B, S, H, D] over keys and values [B, T, H / group, D] */
    PRIM_DELTA_RULE, /* for each head of keys, the rows of its outputs and then of its last state */
    PRIM_FOURIER,    /* real and imaginary parts [..., N], to [..., N, 2] */
    PRIM_REGIONS,    /* images [B, H, W, C] and regions [R, 5], to their bins [R, H', W', C] */

    /* These read back what they write, so nothing is fused after them. */
    PRIM_RECURRENCE, /* the hidden state after each step, [T, B, H], and then an LSTM's last cell */
    PRIM_SUPPRESS,   /* for boxes [N, 4] in order, and their groups: which no survivor overlaps */

    /* Roots, which run though nothing reads them. */
    PRIM_READ,   /* hands its one element to the host, and ends a stage */
    PRIM_ASSERT, /* has its input computed, for the faults that that reports */
    PRIM_ASSIGN, /* as its stage ends, writes its second input over rows of a variable */
} Primitive;

/* An operator of the file. */
typedef struct Origin {
    const char *name;
    uint32_t instruction;
    int64_t node_id;   /* within a delegate's blob; -1 for a kernel call */
    const char *claim; /* what an assertion says, which errors give in place of the name */
} Origin;

static inline pteron_operator_id origin_id(const Origin *origin) {
    return (pteron_operator_id){origin->instruction, (int32_t)origin->node_id};
}

/* A set of indices into the graph's origins, ascending. */
typedef struct Origins {
    const uint32_t *items;
    uint32_t count;
    uint32_t lead; /* one more than the origin that does most of the work; 0 for the first */
} Origins;

/* The one that a profile charges. The set is not empty. */
static inline uint32_t origins_lead(Origins origins) {
    return origins.lead ? origins.lead - 1 : origins.items[0];
}

typedef struct Shape {
    int rank;
    Sym dims[MAX_RANK];
} Shape;

enum { SPATIAL_AXES = 3, MAX_HEAD_WIDTH = 512 };

typedef struct Slice {
    int axis;
    Sym start;
    int64_t step;
} Slice;

typedef struct Window {
    Sym kernel[SPATIAL_AXES];
    Sym stride[SPATIAL_AXES];
    Sym padding[SPATIAL_AXES];
    Sym dilation[SPATIAL_AXES];
} Window;

typedef enum PoolMode {
    POOL_MAX,
    POOL_MAX_INDEX,
    POOL_SUM,
    POOL_MEAN,
    POOL_MEAN_WITH_PADDING,
    POOL_WEIGHTED, /* depthwise convolution */
} PoolMode;

typedef enum NormalizeMode {
    NORMALIZE_LAYER,
    NORMALIZE_RMS,
    NORMALIZE_SOFTMAX,
    NORMALIZE_SAFE_SOFTMAX, /* zeros, not NaN, for a row that is all -inf */
    NORMALIZE_LOG_SOFTMAX,
} NormalizeMode;

#define SCATTER_REPLACE OP_OPERAND

/* How a product or a convolution holds its weights, which are its second input. Their dtype gives
 * their bits. A weight stands for (level - zero point) * scale. */
typedef struct WeightFormat {
    bool is_packed; /* in words [..., K / 8, N] of nibbles less 8 */
    /* The places of these among the inputs, or 0 for none. */
    uint8_t scales;      /* [..., groups, N], for equal groups of rows */
    uint8_t zero_points; /* the same */
    uint8_t experts;     /* for each of the left matrices, which right one it takes */
} WeightFormat;

/* The inputs of attention. The last two can be absent. */
enum { ATTENTION_QUERIES, ATTENTION_KEYS, ATTENTION_VALUES, ATTENTION_MASK, ATTENTION_SPANS };

/* The inputs of the delta rule. */
enum {
    DELTA_QUERIES, /* [B, H * group, T, K] */
    DELTA_KEYS,    /* [B, H, T, K] */
    DELTA_VALUES,  /* [B, H, T, V] */
    DELTA_DECAYS,  /* broadcasts to the keys */
    DELTA_RATES,   /* [B, H, T, 1] */
    DELTA_STATE,   /* [B, H, K, V] */
    DELTA_INPUTS
};

typedef enum Cell { CELL_LSTM, CELL_GRU, CELL_TANH, CELL_RELU } Cell;

/* The inputs of a recurrence. */
enum {
    RECURRENT_INPUTS,  /* [T, B, gates * H], with their weights and biases applied */
    RECURRENT_WEIGHTS, /* [gates * H, H] */
    RECURRENT_STATE,   /* [1, B, H], or with an LSTM's cell [2, B, H] */
    RECURRENT_BIAS,    /* [H], which only a GRU has: that of its last gate */
};

typedef struct Node Node;

struct Node {
    Primitive primitive;
    /* F32 or I32. Only constants, their views, and the weights and caches that passes narrow are
     * less. */
    DType dtype;
    Shape shape;
    /* Whether it is held in 64 bits. Until choose_widths, it is 1 for all that may need them. Any
     * reader takes either width, so only narrowing is a step of its own. */
    Sym is_wide;
    Node **inputs;
    int input_count;
    WeightFormat format;
    bool allows_half; /* it is a product or attention that may round its operands to 16 bits */

    union {
        uint32_t index; /* of an input, a state or a read */
        struct {
            FileRange range;
            DType dtype;  /* in the file */
            double bound; /* of integers: an M with -M <= x < M */
        } constant;
        int order[MAX_RANK];
        Slice slice; /* also of an update or an assignment */
        struct {
            Sym strides[MAX_RANK];
            Sym offset;
        } restride;
        Sym condition;
        Sym goal;
        Expression expression;
        int axis;
        bool is_descending;
        bool counts_equal; /* of a search: equal elements count as less */
        Op scan_op;
        bool is_inverse; /* of a Fourier transform */
        Cell cell;
        Sym threshold; /* of the overlap at which a box is suppressed */
        struct {
            Sym scale;
            Sym samples; /* along each side of a bin; unless it is positive, about one a pixel */
            bool is_aligned;
            bool is_max;
        } regions;
        struct {
            bool is_gated; /* the result is activation(first half of the columns) * second half */
            Op activation;
        } product;
        struct {
            int axis;
            Op op;          /* joins a value to what is there */
            Sym is_one_row; /* whether all that it does is to replace `row` */
            Sym row;
        } scatter;
        struct {
            Window window;
            bool is_transposed;
        } conv;
        struct {
            Window window;
            PoolMode mode;
        } pool;
        struct {
            int axes;
            Op op;
        } reduce;
        struct {
            int axes;
            NormalizeMode mode;
            Sym epsilon;
        } normalize;
        struct {
            Sym scale;
            Sym cap;      /* unless it is 0, a score is cap * tanh(scale * product) */
            Sym position; /* if causal, query i sees keys 0 to position + i */
            bool is_causal;
            bool gives_nan;     /* and not zeros, for a query whose keys are all masked */
            bool mask_replaces; /* the score, wherever the mask is not 0; otherwise it is added */
        } attention;
    };

    uint32_t id; /* its place in the graph's list */
    uint32_t stage;
    Sym guard; /* it runs only if this is true */
    Origins origins;

    /* For graph_tidy, which follows the first and keeps the others up to date. */
    Node *replacement;
    uint32_t uses;
    bool is_carried; /* a later stage needs it */
};

/* When and where a node is computed. The last pass decides it, for the planner. */
typedef struct Placement {
    bool is_weight;        /* it is computed once, at load, for runs to read */
    bool is_run;           /* it is computed by every run */
    int inner_axis;        /* the one that its readers want contiguous, or -1 */
    const Node *container; /* a concat in which it is stored */
} Placement;

/* Something that must be true of a run's numbers. `message` takes the two values as %lld. */
typedef struct Check {
    Sym condition;
    Sym guard;
    const char *message;
    Sym values[2];
    Origins origins;
    const char *subject; /* goes before the message, as it is; or NULL */
} Check;

#define ASSERTION_FAILED "the model's own check failed; pass inputs that it accepts"
#define BEYOND_32_BITS                                                                             \
    "an integer does not fit the 32 bits of a Vulkan delegate or of a buffer that was passed in; " \
    "export with no delegate, or read the result back"
#define NO_FLOAT64                                                                            \
    "it has no form in float64; cast its inputs to float32, or load with float64_as_float32 " \
    "(--float64-as-float32, float64AsFloat32)"

/* What only the GPU can find wrong with a run. It leaves a word that tells which, and where. */
typedef enum Fault {
    FAULT_INDEX = 1,
    FAULT_OVERFLOW,
    FAULT_ZERO_DIVISOR,
    FAULT_ASSERTION,
    FAULT_SINGULAR,
    FAULT_NOT_FINITE,
    FAULT_DISTRIBUTION,
    FAULT_LENGTHS,
    FAULT_COUNT
} Fault;

static inline uint32_t fault_word(Fault fault, Origins origins) {
    return (origins.count ? origins.items[0] + 1 : 0) * FAULT_COUNT + fault;
}

typedef struct Port {
    pteron_value_info info;
    Node *node;          /* of a tensor output */
    Sym number;          /* of a number output */
    const char *string;  /* of a string */
    Sym is_wide;         /* of a tensor output, as it is delivered */
    bool takes_anything; /* of a None that may have been a string, in a file that is trusted */
} Port;

typedef struct State {
    Node *before; /* static in shape */
    Node *after;
    FileRange initial; /* empty for zeros */
    DType initial_dtype;
    bool is_halved;      /* floats are held in 16 bits, with their range: see narrow.wgsl */
    uint64_t shared_key; /* if not 0, other methods' states with this key are the same one */
} State;

/* A tensor that an operator of the file gives. It means something only until the passes run. */
typedef struct OperatorResult {
    uint32_t origin;
    uint32_t index; /* among the operator's results */
    Node *node;
    DType dtype;       /* in the file */
    int64_t max_count; /* of its elements */
} OperatorResult;

typedef enum ClueKind {
    CLUE_NUMBER,    /* an operand */
    CLUE_ELEMENT,   /* of a tiny constant */
    CLUE_POSITION,  /* along an axis of this size */
    CLUE_SIZE_READ, /* the program asks for this size */
} ClueKind;

/* What the file shows of which axes are dynamic. It means something only during the import. */
typedef struct Clue {
    ClueKind kind;
    Sym size;
    double value;
} Clue;

/* Stages that are repeated. On its way into `test_stage`, the run leaves unless `goes_on`. */
typedef struct Loop {
    Sym turn; /* from 0 */
    Sym goes_on;
    uint32_t first_stage;
    uint32_t test_stage;
    uint32_t last_stage;
} Loop;

typedef struct Graph {
    Arena *arena;
    Error *error;
    Symbols symbols;
    LIST(Node *) nodes;
    Placement *placements; /* by node, once the passes have run */
    LIST(Port) inputs;
    LIST(Port) outputs;
    LIST(State) states;
    LIST(Check) checks;
    LIST(Origin) origins;
    LIST(Loop) loops;
    uint32_t last_stage;
    uint32_t draws;            /* of random numbers */
    uint64_t work;             /* of importing it, and the methods before it */
    bool is_in_half_precision; /* as the caller asked */
    bool narrows_float64;      /* likewise */
    bool lists_results;
    LIST(OperatorResult) results;
    bool lists_clues;
    LIST(Clue) clues;

    /* What new nodes and checks are stamped with. */
    struct {
        uint32_t stage;
        Sym guard;
        Origins origins;
        bool has_int64; /* the operator computes in it, so new nodes of that kind are wide */
        bool has_float64;
    } cursor;
    Node placeholder;
} Graph;

/* The graph must not move afterwards. */
bool graph_init(Graph *g, Arena *arena, Error *error);
/* Ends the building of a graph that will outlive its error. */
bool graph_seal(Graph *g);
bool graph_ok(Graph *g);
/* Records the first failure, and returns the placeholder. */
Node *graph_fail(Graph *g, pteron_status status, const char *format, ...) PRINTF_LIKE(3, 4);
Node *graph_fail_for_memory(Graph *g);
#define GRAPH_INVALID(g, ...) graph_fail(g, PTERON_ERROR_FORMAT, __VA_ARGS__)

/* Counts the items of a list that is to be gone through. False if the graph has failed. */
bool graph_spend(Graph *g, uint64_t work);
/* Whether a tensor of this type may need 64 bits. */
bool graph_holds_wide(const Graph *g, DType dtype);
/* Appends a copy of `node`. It infers only the width: the builders do the rest. */
Node *graph_add(Graph *g, Node node, Node *const *inputs, int input_count);
/* Makes `origin` that of everything that is built next. */
void graph_begin_operator(Graph *g, Origin origin);
/* For passes: builds as if in the place of `node`. */
void graph_move_cursor(Graph *g, const Node *node);
/* Keeps the lead of `to`, if it has one. A set of a thousand grows no further, since each union is
 * a copy. */
bool origins_add(Origins *to, Origins more, Arena *arena);
void graph_add_origins(Graph *g, Origins *to, const Node *from);

/* A `value` that is not constant is no clue. */
void graph_note_clue(Graph *g, ClueKind kind, Sym size, Sym value);

void graph_require_of(Graph *g, const char *subject, Sym condition, const char *message, Sym first,
                      Sym second);
void graph_require(Graph *g, Sym condition, const char *message, Sym first, Sym second);
/* Returns whichever of the two is better known. */
Sym graph_require_equal(Graph *g, Sym a, Sym b, const char *message);
/* Fails with the first check of `stage` that `values` break. */
bool graph_verify(const Graph *g, uint32_t stage, const Number *values, Error *error);
/* Puts the name of the first of `origins` before the message. */
void graph_blame(const Graph *g, Origins origins, Error *error);

/* Applies replacements, drops what nothing needs, puts the nodes that passes added before their
 * users, and counts uses. */
bool graph_tidy(Graph *g);

static inline Placement *placement_of(const Graph *g, const Node *node) {
    return &g->placements[node->id];
}

static inline bool node_is_float(const Node *node) {
    return dtype_is_float(node->dtype);
}

/* Whether it is one number throughout. */
static inline bool node_is_fill(const Node *node) {
    return node->primitive == PRIM_MAP && node->input_count == 0 && node->expression.count == 1;
}

static inline Sym number_of(const Node *fill) {
    return fill->expression.steps[0].scalar;
}

static inline bool primitive_is_view(Primitive primitive) {
    return primitive >= PRIM_RESHAPE && primitive <= PRIM_CHOOSE;
}

static inline bool node_is_product(const Node *node) {
    return node->primitive == PRIM_MATMUL || node->primitive == PRIM_CONV;
}

static inline bool primitive_reads_its_result(Primitive primitive) {
    return primitive == PRIM_RECURRENCE || primitive == PRIM_SUPPRESS;
}

static inline bool primitive_is_root(Primitive primitive) {
    return primitive >= PRIM_READ;
}

/* How a weight is stored. Views are copied out in the type that kernels compute in. */
static inline DType weight_dtype(const Node *node) {
    DType dtype = primitive_is_view(node->primitive) ? dtype_computed(node->dtype) : node->dtype;
    return dtype_widened(dtype, node->is_wide == SYM_ONE);
}

/* How many of its first inputs its values are made of. The others are indices. */
int node_value_inputs(const Node *node);

/* The value of a Sym that is known to be constant. */
static inline int64_t constant_of(const Graph *g, Sym sym) {
    return sym_entry(&g->symbols, sym)->constant.integer;
}

/* Of a weight or a state, whose sizes are constant. */
static inline int64_t constant_count(const Graph *g, const Node *node) {
    int64_t count = 1;
    for (int i = 0; i < node->shape.rank; i++)
        count = saturating_mul(count, constant_of(g, node->shape.dims[i]));
    return count;
}

/* What a chain of reshapes and permutations shows, short of an input, state or constant. A view of
 * such a view is built on that tensor, so a reader of the one may never name the other. */
Node *node_beneath(Node *node);

bool shape_equal(const Shape *a, const Shape *b);
