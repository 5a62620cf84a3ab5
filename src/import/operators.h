/* The operators that Pteron runs. Each is a row and a short lowering, which serve every overload
 * of it, in kernel calls and in delegates alike. */
#pragma once

#include "import/call.h"

/* Returns the first result, or NULL if it has set its results itself. */
typedef Node *(*Lowering)(Call *c);

typedef struct Operator {
    const char *name; /* with no overload, such as "aten.add" */
    Lowering lower;
    int variant;
} Operator;

/* Each table ends with an empty row. */
extern const Operator ELEMENTWISE_OPERATORS[];
extern const Operator SHAPE_OPERATORS[];
extern const Operator CREATION_OPERATORS[];
extern const Operator INDEXING_OPERATORS[];
extern const Operator PADDING_OPERATORS[];
extern const Operator REDUCTION_OPERATORS[];
extern const Operator NORMALIZATION_OPERATORS[];
extern const Operator LAYER_OPERATORS[];
extern const Operator POOLING_OPERATORS[];
extern const Operator LANGUAGE_OPERATORS[];
extern const Operator EXPERT_OPERATORS[];
extern const Operator HADAMARD_OPERATORS[];
extern const Operator SCALAR_OPERATORS[];
extern const Operator SCATTER_OPERATORS[];
extern const Operator SORTING_OPERATORS[];
extern const Operator SAMPLING_OPERATORS[];
extern const Operator RESIZING_OPERATORS[];
extern const Operator DISTANCE_OPERATORS[];
extern const Operator RANDOM_OPERATORS[];
extern const Operator TRAINING_OPERATORS[];
extern const Operator COUNTING_OPERATORS[];
extern const Operator DETECTION_OPERATORS[];
extern const Operator LINEAR_ALGEBRA_OPERATORS[];
extern const Operator LOOP_OPERATORS[];
extern const Operator SPECIAL_OPERATORS[];
/* These replace the others in a call with a complex tensor. */
extern const Operator COMPLEX_OPERATORS[];
extern const Operator QUANTIZATION_OPERATORS[];
extern const Operator QUANTIZED_LAYER_OPERATORS[];
extern const Operator XNNPACK_ELEMENT_OPERATORS[];
extern const Operator XNNPACK_LAYER_OPERATORS[];

/* Takes either spelling, "aten::add.out" or "aten.add.Tensor". NULL if it is unsupported. */
const Operator *find_operator(const char *name);
/* Of the rows of all tables. NULL past the last. */
const char *operator_name(size_t index);

/* `arguments` ends with the result, or with a list of the results. */
bool import_operator(Frame *frame, Origin origin, Indices arguments);
