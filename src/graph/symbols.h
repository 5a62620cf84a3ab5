/* The numbers that the host computes: sizes, positions and branch conditions.
 *
 * Every size in a graph is a Sym, an expression over the live inputs. A shape rule therefore runs
 * once, and a new input shape only evaluates its result again. Equal expressions are the same Sym,
 * and constants fold, so a static model has nothing left to evaluate. */
#pragma once

#include "base/error.h"
#include "base/numbers.h"
#include "base/table.h"

typedef uint32_t Sym;
enum { SYM_ZERO, SYM_ONE };

typedef struct Number {
    bool is_real;
    int64_t integer; /* bools are 0 and 1 */
    double real;
} Number;

static inline Number number_integer(int64_t value) {
    return (Number){.integer = value, .real = (double)value};
}

Number number_real(double value);

typedef enum SymOp {
    SYM_CONSTANT,

    /* Leaves that a run supplies. Their first operand is the index of an input, an output, a draw
     * or a read. */
    SYM_INPUT_SIZE, /* along an axis */
    SYM_INPUT_ITEM, /* at a row-major position */
    SYM_INPUT_MIN,
    SYM_INPUT_MAX,
    SYM_INPUT_BOUND, /* an M with -M <= x < M; for floats, infinity if they come in 64 bits */
    SYM_OUTPUT_CAN_BE_WIDE,
    SYM_RANDOM_KEY, /* a word of the key that a draw has in this run */
    SYM_READ,       /* what the stage before hands over: an element, or a loop's turn */

    SYM_ADD,
    SYM_SUB,
    SYM_MUL,
    SYM_FLOOR_DIV,
    SYM_MOD, /* with the sign of the divisor, as in Python */
    SYM_TRUE_DIV,
    SYM_POW, /* in reals */
    SYM_MIN,
    SYM_MAX,
    SYM_EQUAL,
    SYM_LESS,
    SYM_CEIL,
    SYM_ROUND,
    SYM_TRUNC,
    SYM_TO_REAL,
    SYM_RSQRT,
    SYM_SELECT,
} SymOp;

typedef struct SymEntry {
    SymOp op;
    Sym operands[3];
    Number constant;
    bool is_real;
    bool is_from_data; /* it can change while every input keeps its shape */
    uint32_t stage;    /* the first in which it is known */
} SymEntry;

typedef struct Symbols {
    Arena *arena;
    Error *error;           /* told if memory runs out, after which a new Sym is SYM_ZERO */
    LIST(SymEntry) entries; /* each after its operands */
    LIST(Sym) variables;    /* those that are not constant, in order */
    Table known;
} Symbols;

bool symbols_init(Symbols *symbols, Arena *arena, Error *error);

Sym sym_constant(Symbols *symbols, Number value);
Sym sym_leaf(Symbols *symbols, SymOp op, uint32_t index, Sym where, bool is_real);
/* It is read anew each time that `stage` runs. */
Sym sym_random_key(Symbols *symbols, uint32_t draw, Sym word, uint32_t stage);
/* Pass SYM_ZERO for the operands that `op` does not take. */
Sym sym_apply(Symbols *symbols, SymOp op, Sym a, Sym b, Sym c);

static inline const SymEntry *sym_entry(const Symbols *symbols, Sym sym) {
    return &symbols->entries.items[sym];
}

static inline bool sym_is_constant(const Symbols *symbols, Sym sym) {
    return sym_entry(symbols, sym)->op == SYM_CONSTANT;
}

/* Whether any Sym is this kind of leaf, of this input. */
bool symbols_have_leaf(const Symbols *symbols, SymOp op, size_t input);

typedef Number (*LeafReader)(void *context, SymOp op, int64_t index, int64_t where);

/* `values` has room for every Sym. Fill it once, then update it for each run. Evaluation cannot
 * fail: division by zero gives zero, and the graph's checks refuse what makes no sense. */
void symbols_fill_constants(const Symbols *symbols, Number *values);
void symbols_evaluate(const Symbols *symbols, uint32_t stage, LeafReader read, void *context,
                      Number *values);
