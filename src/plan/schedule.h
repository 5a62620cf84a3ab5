/* The steps of making a plan. */
#pragma once

#include "plan/plan.h"

/* Tasks in the order in which they run. Fusing moves one to the end, and leaves NULL behind. */
typedef struct Tasks {
    Emitter *e;
    Arena *scratch;
    LIST(Task *) list;
} Tasks;

/* A tensor, and what its one reader may do with it. */
typedef struct Operand {
    Tensor tensor;
    bool is_exclusive; /* nothing else reads its storage */
    size_t producer;   /* if so, one more than the index of the task that fills it; or 0 */
} Operand;

/* Each of these sets `*out_producer` for the result. */
bool tasks_add(Tasks *tasks, const Task *task, size_t *out_producer);
/* The operands have the result's shape. The map joins the task of one of them if it can. */
bool tasks_add_map(Tasks *tasks, Expression expression, const Operand *operands, int count,
                   const Tensor *result, Origins origins, size_t *out_producer);
bool tasks_add_copy(Tasks *tasks, const Operand *from, const Tensor *to, Origins origins,
                    size_t *out_producer);

/* Has a task that is about to be added take over from the producer of its first input, if it can.
 */
bool tasks_absorb(Tasks *tasks, Task *task, size_t producer);

/* Turns the nodes of the request into tasks, and notes the plan's transfers. */
bool schedule(Plan *plan, const PlanRequest *request, Tasks *tasks);

void drop_idle_tasks(Tasks *tasks);
/* The tasks from `*at` on, which it moves past them. It is empty at the end. */
Batch next_batch(const Tasks *tasks, size_t *at, bool joins_maps);

/* Gives some temporaries 16 bits, once all tasks are known. */
void choose_halves(const Tasks *tasks, bool for_all_readers);

/* Lists the plan's storages, and gives each temporary a buffer of the workspace. */
bool place_storages(Plan *plan, Workspace *workspace, Arena *scratch);
