/* From a program's methods to graphs. */
#pragma once

#include "import/frame.h"

/* Builds a whole method, its delegates included, in a graph that is freshly initialized. */
bool import_method(const Pte *pte, const PteMethod *method, Graph *g);

/* Describes a method without building it, so this works for one that cannot run.
 * `*has_sliced_constant` is set if the exporter may have stored a constant wrongly. */
bool describe_method(const Pte *pte, const PteMethod *method, Arena *arena, Arena *scratch,
                     pteron_method_info *info, bool *has_sliced_constant, Error *error);
pteron_value_info describe_value(const FileValue *value);

bool import_vulkan_call(Frame *caller, const PteMethod *method, uint32_t index);
bool import_xnnpack_call(Frame *caller, uint32_t index, const Instruction *instruction);
