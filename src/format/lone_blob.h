/* A Vulkan delegate's blob by itself, as a program whose one method calls it. */
#pragma once

#include "format/pte.h"

/* Close the program whether or not it opened. Its inputs take any size up to the blob's. */
bool pte_open_blob(Pte *pte, const pteron_source *blob, const pteron_blob_options *options,
                   Error *error);
/* From now on they take only the blob's own sizes. */
bool pte_fix_blob_sizes(Pte *pte);
