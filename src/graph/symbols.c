#include "graph/symbols.h"

#include <math.h>
#include <string.h>

static int64_t truncate_saturating(double value) {
    if (isnan(value)) return 0;
    if (value >= 0x1p63) return INT64_MAX;
    return value <= -0x1p63 ? INT64_MIN : (int64_t)value;
}

Number number_real(double value) {
    return (Number){.is_real = true, .integer = truncate_saturating(value), .real = value};
}

static int64_t floor_divide(int64_t a, int64_t b) {
    if (b == 0) return 0;
    if (b == -1) return saturating_sub(0, a);
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

static int64_t integer_modulo(int64_t a, int64_t b) {
    if (b == 0 || b == -1) return 0;
    return a % b + (a % b != 0 && (a < 0) != (b < 0) ? b : 0);
}

static Number apply_to_integers(SymOp op, int64_t a, int64_t b) {
    switch (op) {
    case SYM_ADD: return number_integer(saturating_add(a, b));
    case SYM_SUB: return number_integer(saturating_sub(a, b));
    case SYM_MUL: return number_integer(saturating_mul(a, b));
    case SYM_FLOOR_DIV: return number_integer(floor_divide(a, b));
    case SYM_MOD: return number_integer(integer_modulo(a, b));
    case SYM_MIN: return number_integer(MIN(a, b));
    case SYM_MAX: return number_integer(MAX(a, b));
    case SYM_EQUAL: return number_integer(a == b);
    case SYM_LESS: return number_integer(a < b);
    default: return number_integer(a); /* rounding */
    }
}

static Number apply_to_reals(SymOp op, double a, double b) {
    switch (op) {
    case SYM_ADD: return number_real(a + b);
    case SYM_SUB: return number_real(a - b);
    case SYM_MUL: return number_real(a * b);
    case SYM_FLOOR_DIV: return number_real(floor(a / b));
    case SYM_MOD: return number_real(a - b * floor(a / b));
    case SYM_TRUE_DIV: return number_real(a / b);
    case SYM_POW: return number_real(pow(a, b));
    case SYM_MIN: return number_real(MIN(a, b));
    case SYM_MAX: return number_real(MAX(a, b));
    case SYM_EQUAL: return number_integer(a == b);
    case SYM_LESS: return number_integer(a < b);
    case SYM_CEIL: return number_integer(truncate_saturating(ceil(a)));
    case SYM_ROUND: return number_integer(truncate_saturating(nearbyint(a)));
    case SYM_TRUNC: return number_integer(truncate_saturating(a));
    case SYM_RSQRT: return number_real(1 / sqrt(a));
    default: return number_real(a);
    }
}

static Number apply(SymOp op, Number a, Number b, Number c) {
    if (op == SYM_SELECT) {
        Number chosen = a.real != 0 ? b : c;
        return b.is_real || c.is_real ? number_real(chosen.real) : chosen;
    }
    if (a.is_real || b.is_real || op == SYM_TRUE_DIV || op == SYM_POW || op == SYM_TO_REAL ||
        op == SYM_RSQRT)
        return apply_to_reals(op, a.real, b.real);
    return apply_to_integers(op, a.integer, b.integer);
}

static Sym intern(Symbols *symbols, SymEntry entry) {
    int64_t key[] = {entry.op,
                     entry.is_real,
                     entry.operands[0],
                     entry.operands[1],
                     entry.operands[2],
                     entry.constant.integer,
                     0};
    memcpy(&key[COUNT_OF(key) - 1], &entry.constant.real, sizeof(double));
    const Sym *known = table_get(&symbols->known, key, sizeof key);
    if (known) return *known;

    Sym sym = (Sym)symbols->entries.count;
    Sym *stored = arena_copy(symbols->arena, &sym, sizeof sym);
    if (stored && LIST_PUSH(symbols->arena, &symbols->entries, entry) &&
        (entry.op == SYM_CONSTANT || LIST_PUSH(symbols->arena, &symbols->variables, sym)) &&
        table_put(symbols->arena, &symbols->known, key, sizeof key, stored))
        return sym;
    error_set_out_of_memory(symbols->error);
    return SYM_ZERO;
}

bool symbols_init(Symbols *symbols, Arena *arena, Error *error) {
    *symbols = (Symbols){arena, error};
    sym_constant(symbols, number_integer(0));
    sym_constant(symbols, number_integer(1));
    return !error_is_set(error);
}

Sym sym_constant(Symbols *symbols, Number value) {
    return intern(symbols, (SymEntry){SYM_CONSTANT, .constant = value, .is_real = value.is_real});
}

Sym sym_leaf(Symbols *symbols, SymOp op, uint32_t index, Sym where, bool is_real) {
    SymEntry entry = {
        op, {sym_constant(symbols, number_integer(index)), where}, .is_real = is_real};
    entry.is_from_data = op != SYM_INPUT_SIZE;
    entry.stage = op == SYM_READ ? index + 1 : sym_entry(symbols, where)->stage;
    return intern(symbols, entry);
}

Sym sym_random_key(Symbols *symbols, uint32_t draw, Sym word, uint32_t stage) {
    SymEntry entry = {SYM_RANDOM_KEY, {sym_constant(symbols, number_integer(draw)), word}};
    entry.is_from_data = true;
    entry.stage = stage;
    return intern(symbols, entry);
}

/* Identities that keep the common cases of shape rules free of arithmetic. */
static bool simplify(SymOp op, Sym a, Sym b, Sym c, Sym *out_sym) {
    *out_sym = a;
    switch (op) {
    case SYM_ADD:
    case SYM_MUL:
        if (a == (op == SYM_ADD ? SYM_ZERO : SYM_ONE)) *out_sym = b;
        return *out_sym != a || b == (op == SYM_ADD ? SYM_ZERO : SYM_ONE);
    case SYM_SUB: *out_sym = a == b ? SYM_ZERO : a; return a == b || b == SYM_ZERO;
    case SYM_FLOOR_DIV: return b == SYM_ONE;
    case SYM_MIN:
    case SYM_MAX: return a == b;
    case SYM_EQUAL: *out_sym = SYM_ONE; return a == b;
    case SYM_SELECT: *out_sym = a == SYM_ZERO ? c : b; return a <= SYM_ONE || b == c;
    default: return false;
    }
}

Sym sym_apply(Symbols *symbols, SymOp op, Sym a, Sym b, Sym c) {
    SymEntry entry = {op, .operands = {a, b, c}};
    Number samples[3];
    bool is_constant = true;
    bool has_real = false;
    for (int i = 0; i < 3; i++) {
        const SymEntry *operand = sym_entry(symbols, entry.operands[i]);
        samples[i] = operand->constant;
        samples[i].is_real = operand->is_real;
        has_real |= operand->is_real;
        is_constant &= operand->op == SYM_CONSTANT;
        entry.is_from_data |= operand->is_from_data;
        entry.stage = MAX(entry.stage, operand->stage);
    }
    Number sample = apply(op, samples[0], samples[1], samples[2]);
    if (is_constant) return sym_constant(symbols, sample);

    Sym simpler;
    if (!has_real && simplify(op, a, b, c, &simpler)) return simpler;
    entry.is_real = sample.is_real;
    return intern(symbols, entry);
}

void symbols_fill_constants(const Symbols *symbols, Number *values) {
    for (size_t sym = 0; sym < symbols->entries.count; sym++)
        values[sym] = symbols->entries.items[sym].constant;
}

void symbols_evaluate(const Symbols *symbols, uint32_t stage, LeafReader read, void *context,
                      Number *values) {
    for (size_t i = 0; i < symbols->variables.count; i++) {
        Sym sym = symbols->variables.items[i];
        const SymEntry *entry = sym_entry(symbols, sym);
        if (entry->stage != stage) continue;
        Number a = values[entry->operands[0]];
        Number b = values[entry->operands[1]];
        values[sym] = entry->op <= SYM_READ ? read(context, entry->op, a.integer, b.integer)
                                            : apply(entry->op, a, b, values[entry->operands[2]]);
    }
}

bool symbols_have_leaf(const Symbols *symbols, SymOp op, size_t input) {
    for (size_t i = 0; i < symbols->variables.count; i++) {
        const SymEntry *entry = sym_entry(symbols, symbols->variables.items[i]);
        if (entry->op == op &&
            sym_entry(symbols, entry->operands[0])->constant.integer == (int64_t)input)
            return true;
    }
    return false;
}
