/* The blob that ExecuTorch's Vulkan partitioner stores for each delegate call, decoded. */
#pragma once

#include "format/pte.h"

#define VULKAN_BACKEND "VulkanBackend"

typedef struct VulkanCall {
    uint32_t node_id;
    const char *name;  /* such as "aten.add.Tensor" */
    Indices arguments; /* the result comes last */
} VulkanCall;

typedef struct VulkanBlob {
    FileValues values;
    Indices inputs;
    Indices outputs;
    VulkanCall *calls;
    uint32_t call_count;
} VulkanBlob;

bool vulkan_decode(const Pte *pte, FileRange range, Arena *arena, VulkanBlob *blob, Error *error);
