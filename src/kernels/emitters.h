/* Each kernel's way from a task to dispatches, and what they share in choosing a variant. */
#pragma once

#include "kernels/shader.h"

enum { NIBBLES_PER_WORD = 8 };

bool emit_map(Emitter *e, const Task *task);
bool emit_gather(Emitter *e, const Task *task);
bool emit_search(Emitter *e, const Task *task);
bool emit_sort(Emitter *e, const Task *task);
bool emit_scatter(Emitter *e, const Task *task);
bool emit_reduce(Emitter *e, const Task *task);
bool emit_normalize(Emitter *e, const Task *task);
bool emit_scan(Emitter *e, const Task *task);
bool emit_delta_rule(Emitter *e, const Task *task);
bool emit_pool(Emitter *e, const Task *task);
bool emit_spans(Emitter *e, const Task *task);
bool product_is_in_halves(const Emitter *e, const Task *task);
bool emit_matmul(Emitter *e, const Task *task);
bool emit_gated_matmul(Emitter *e, const Task *task);
/* Joins the two halves of each row of a gated product. */
bool emit_gate(Emitter *e, const Task *task, const Tensor *halves);
bool task_is_matvec(const Task *task);
bool emit_matvec(Emitter *e, const Task *task);
bool emit_cutoff(Emitter *e, const Task *task);
bool attention_is_in_halves(const Emitter *e, const Task *task);
bool emit_attention(Emitter *e, const Task *task);
