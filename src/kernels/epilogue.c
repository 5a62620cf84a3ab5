/* Writes a task's expression as WGSL. Each step has 32 or 64 bits, and converts what it is given.
 */
#include <stdio.h>

#include "kernels/shader.h"

typedef struct Writer {
    Shader *s;
    const char *prefix;
    const Task *task;
    bool is_wide[MAX_STEPS];
} Writer;

static ShaderName numbered(const char *prefix, const char *word, int number) {
    ShaderName name;
    (void)snprintf(name.chars, sizeof name.chars, "%s%s%d", prefix, word, number);
    return name;
}

static const Step *step_at(const Writer *w, int index) {
    return &w->task->epilogue.expression.steps[index];
}

static void write_value(const Writer *w, int index, bool as_wide) {
    bool is_float = step_at(w, index)->is_float;
    if (as_wide) shader_use_wide(w->s, is_float);
    if (as_wide && !w->is_wide[index])
        text_fill(&w->s->e->body, "widened_%s(v%d)", type_suffix(is_float, false), index);
    else
        text_fill(&w->s->e->body, "v%d", index);
}

static bool write_scalar(const Writer *w, const Step *step, int index) {
    ShaderName name = numbered(w->prefix, "scalar", index);
    bool is_wide = emitter_assume(w->s->e, step->is_wide);
    (is_wide ? shader_wide_symbol : shader_symbol)(w->s, name.chars, step->scalar, step->is_float);
    if (is_wide) shader_use_wide(w->s, step->is_float);
    if (is_wide)
        text_fill(&w->s->e->body, "W(p.%s_low, p.%s_high)", name.chars, name.chars);
    else
        text_fill(&w->s->e->body, "vec4(p.%s)", name.chars);
    return is_wide;
}

static bool write_operand(const Writer *w, int operand) {
    if (operand == OPERAND_PRIMITIVE) {
        text_fill(&w->s->e->body, "value");
        return w->task->is_wide;
    }
    text_fill(&w->s->e->body, "%soperand%d(row, col)", w->prefix, operand);
    return tensor_is_wide(&w->task->epilogue.operands[operand]);
}

static bool write_operation(const Writer *w, const Step *step) {
    Shader *s = w->s;
    Text *body = &s->e->body;
    const OpInfo *op = op_info(step->op);
    bool is_wide = emitter_assume(s->e, step->is_wide);
    bool takes_wide = is_wide;
    bool takes_floats = false; /* as the last argument does */
    for (int i = 0; i < op->arity; i++) {
        takes_wide |= w->is_wide[step->arguments[i]];
        takes_floats = step_at(w, step->arguments[i])->is_float;
    }
    takes_wide &= step->op != OP_UNIFORM;
    if (takes_wide) shader_use_wide(s, step->is_float);
    shader_use_op(s, step->op, takes_wide);

    if (takes_wide && !is_wide) text_fill(body, "narrowed_%s", type_suffix(step->is_float, true));
    text_fill(body, "(%s_%s(", op->name, type_suffix(takes_floats, takes_wide));
    for (int i = 0; i < op->arity; i++) {
        write_value(w, step->arguments[i], takes_wide);
        text_fill(body, i + 1 < op->arity ? ", " : "))");
    }
    return is_wide;
}

static bool write_step(const Writer *w, int index) {
    const Step *step = step_at(w, index);
    if (step->op == OP_SCALAR) return write_scalar(w, step, index);
    return step->op == OP_OPERAND ? write_operand(w, step->arguments[0]) : write_operation(w, step);
}

static void write_result(const Writer *w, int last) {
    bool is_stored_wide = tensor_is_wide(&w->task->epilogue.result);
    Text *body = &w->s->e->body;
    if (is_stored_wide || !w->is_wide[last])
        write_value(w, last, is_stored_wide);
    else
        text_fill(body,
                  step_at(w, last)->is_float ? "narrowed_d(v%d)" : "fitted_l(v%d, p.overflow)",
                  last);
}

static const char *result_type(const Epilogue *epilogue) {
    return value_type(epilogue->expression.steps[epilogue->expression.count - 1].is_float,
                      tensor_is_wide(&epilogue->result));
}

static const char *primitive_type(const Task *task) {
    return task->node ? value_type(node_is_float(task->node), task->is_wide) : "F";
}

static Vector vector_for(const Tensor *tensor, Vector usual) {
    return tensor_is_wide(tensor) ? WIDE_SCALAR : usual;
}

void shader_expression(Shader *s, const char *prefix, const Task *task, int64_t width,
                       Vector vector) {
    const Epilogue *epilogue = &task->epilogue;
    for (int i = 0; i < epilogue->operand_count; i++)
        shader_input(s, numbered(prefix, "operand", i).chars, &epilogue->operands[i], width,
                     vector_for(&epilogue->operands[i], vector));
    shader_output(s, shader_name(prefix, "store").chars, &epilogue->result, width,
                  vector_for(&epilogue->result, vector));

    Text *body = &s->e->body;
    if (expression_has(epilogue->expression, OP_UNIFORM)) text_fill(body, "#include random\n");
    text_fill(body, "fn %sepilogue(row: u32, col: u32, value: %s) -> %s {\n", prefix,
              primitive_type(task), result_type(epilogue));
    Writer w = {s, prefix, task};
    int last = MAX(epilogue->expression.count, 1) - 1;
    for (int i = 0; i <= last; i++) {
        text_fill(body, "let v%d = ", i);
        w.is_wide[i] = write_step(&w, i);
        text_fill(body, ";\n");
    }
    text_fill(body, "return ");
    write_result(&w, last);
    text_fill(body, ";\n}\n");
    if (w.is_wide[last] && !step_at(&w, last)->is_float && !tensor_is_wide(&epilogue->result))
        shader_fault(s, "overflow", FAULT_OVERFLOW);
}

void shader_epilogue(Shader *s, int64_t width, Vector vector) {
    shader_expression(s, "", s->task, width, vector);
    text_fill(&s->e->body, "alias Value = %s;\nalias Result = %s;\n#include finish\n",
              primitive_type(s->task), result_type(&s->task->epilogue));
}
