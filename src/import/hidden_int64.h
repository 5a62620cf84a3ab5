#pragma once

#include "import/call.h"

/* Each returns `x`, checked: as the result of the call, or as what a cast is given. */
Node *check_hidden_growth(Call *c, Node *x);
Node *check_hidden_cast(Graph *g, Node *x);
