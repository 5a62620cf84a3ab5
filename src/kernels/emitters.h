/* Each kernel's way from a task to dispatches, and what they share in choosing a variant. */
#pragma once

#include "kernels/shader.h"

enum { NIBBLES_PER_WORD = 8 };

/* How many weights of a 4-bit product share a scale. */
static inline int64_t q4_group_size(const Task *task) {
    return tensor_width(&task->inputs[0]) / task->inputs[2].sizes[0];
}

bool emit_map(Emitter *e, const Task *task);
bool emit_gather(Emitter *e, const Task *task);
bool emit_search(Emitter *e, const Task *task);
bool emit_sort(Emitter *e, const Task *task);
bool emit_scatter(Emitter *e, const Task *task);
bool emit_reduce(Emitter *e, const Task *task);
bool emit_normalize(Emitter *e, const Task *task);
bool emit_scan(Emitter *e, const Task *task);
bool emit_pool(Emitter *e, const Task *task);
bool emit_matmul(Emitter *e, const Task *task);
bool emit_gated_matmul(Emitter *e, const Task *task);
/* Joins the two halves of each row of a gated product. */
bool emit_gate(Emitter *e, const Task *task, const Tensor *halves);
bool task_is_matvec(const Task *task);
bool emit_matvec(Emitter *e, const Task *task);
bool emit_cutoff(Emitter *e, const Task *task);
bool emit_attention(Emitter *e, const Task *task);
