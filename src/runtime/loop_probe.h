#pragma once

#include "plan/pipelines.h"

/* Some software adapters, such as Mesa 22's, silently end a shader's loops after 65,535 turns in
 * all. Sets `pipelines->most_turns` if this one does. */
bool probe_loops(Pipelines *pipelines, Error *error);
