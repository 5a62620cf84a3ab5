/* One call of an operator, as its lowering sees it, whichever kind of file it came from.
 *
 * Arguments go by their position in the operator's schema. Those past the end are None. Asking for
 * the wrong kind fails the graph and gives a harmless value, so a lowering reads straight through.
 */
#pragma once

#include "import/frame.h"

typedef enum Part { PART_WHOLE, PART_REAL, PART_IMAGINARY } Part;

typedef struct Call {
    Graph *g;
    Frame *frame;
    Indices arguments; /* without the results */
    Indices results;
    int variant;                /* from the operator's row */
    const struct Operator *row; /* the one for real tensors */
    uint32_t first_node;        /* the id of the first that the lowering adds */
    Part part;                  /* what the lowering sees of each float or complex tensor */
    Node **real_parts;          /* of its results, while it works out the imaginary ones */
} Call;

bool arg_is_none(const Call *c, int index);
bool arg_is_tensor(const Call *c, int index);
bool arg_is_list(const Call *c, int index);

Node *arg_tensor(Call *c, int index);
Node *arg_optional_tensor(Call *c, int index);
/* A tensor that the operator updates in place, with arg_store. */
Node *arg_mutable_tensor(Call *c, int index);
void arg_store(Call *c, int index, Node *node);
const FileTensor *arg_declared(Call *c, int index);
/* A tensor or a number, in the type that `dtype` is computed in. */
Node *arg_operand(Call *c, int index, DType dtype);
/* The file gives the result's type, so promotion is only a matter of computing in that type. */
Node *arg_promoted(Call *c, int index);

/* Exporters write 1 and 1.0 interchangeably, so these convert. */
Sym arg_number(Call *c, int index);
Sym arg_size(Call *c, int index);
Sym arg_size_or(Call *c, int index, Sym fallback);
/* These must be known at load. None is false. */
int64_t arg_int(Call *c, int index);
bool arg_flag(Call *c, int index);
bool arg_equals(Call *c, int index, double value);
/* None is "". */
const char *arg_string(Call *c, int index);

/* A lone number counts as a list of one, and None as an empty list. */
int list_length(Call *c, int index);
/* The value that an item refers to, or -1. */
int32_t list_value(Call *c, int index, int item);
Sym list_number(Call *c, int index, int item);
Sym list_size(Call *c, int index, int item);
int64_t list_int(Call *c, int index, int item);
/* NULL for None. */
Node *list_tensor(Call *c, int index, int item);
const FileTensor *list_declared(Call *c, int index, int item);
Shape arg_shape(Call *c, int index);
/* A set of axes. If it names none, it is all of them. */
unsigned arg_axes(Call *c, int index, int rank);
/* Those of them along which the file gives the first argument a size of 1. */
unsigned arg_unit_axes(Call *c, int index, int rank);

const FileTensor *result_declared(Call *c, int index);
DType result_dtype(Call *c);
/* As the model sees it, with no axis for the parts of a complex number. */
int result_rank(Call *c);
/* As a result that was not asked for is. */
bool result_is_empty(Call *c, int index);
/* For an operator whose operands have 16 bits or fewer in the file, once it is lowered. */
void allow_half(const Call *c);
void set_result(Call *c, int index, Node *node);
/* Returns NULL, which is what a lowering returns if it has set its results itself. */
Node *set_number_result(Call *c, Sym number);

/* An index or bound that counts from the end if it is negative. */
Sym wrap_index(Graph *g, Sym index, Sym size);
