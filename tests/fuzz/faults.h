/* With PTERON_FAULTS set, each allocation and each call of gpu.h fails once for every chain of
 * callers that reaches it. A request to an arena counts, though few of them need a new block. */
#pragma once

#include "pteron.h"

/* Lets one failure happen. */
void faults_arm(void);
/* Whether one did. Aborts if the call that was made meanwhile did not report it. */
bool faults_struck(pteron_status status, const pteron_error *error);
