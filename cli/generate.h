/* The work of `pteron generate`. A build without the tokenizer has one that says what to install.
 */
#pragma once

#include "options.h"

bool generate_text(const Options *options);
