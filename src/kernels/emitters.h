/* Each kernel's way from a task to dispatches, and what they share in choosing a variant. */
#pragma once

#include "kernels/shader.h"

enum { NIBBLES_PER_WORD = 8 };

/* The width of the rows that a map goes along. */
int64_t map_width(const Epilogue *epilogue);
/* The inputs and parameters that the kernels for 32 and for 64 bits share. */
void describe_gather(Shader *s, Vector source_vector, Vector index_vector);
void describe_pool(Shader *s, Vector vector);

bool emit_wide(Emitter *e, const Task *task);
bool emit_map(Emitter *e, const Task *task);
bool emit_gather(Emitter *e, const Task *task);
bool emit_search(Emitter *e, const Task *task);
bool emit_sort(Emitter *e, const Task *task);
bool emit_scatter(Emitter *e, const Task *task);
bool emit_reduce(Emitter *e, const Task *task);
bool emit_normalize(Emitter *e, const Task *task);
bool emit_scan(Emitter *e, const Task *task);
bool emit_delta_rule(Emitter *e, const Task *task);
bool emit_recurrence(Emitter *e, const Task *task);
bool emit_fourier(Emitter *e, const Task *task);
bool emit_suppression(Emitter *e, const Task *task);
bool emit_regions(Emitter *e, const Task *task);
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
