#include "plan/workspace.h"

bool workspace_init(Workspace *workspace, Gpu *gpu) {
    *workspace = (Workspace){.gpu = gpu, .generation = 1};
    workspace->results = workspace_add_buffer(workspace);
    workspace->one = workspace_add_buffer(workspace);
    return workspace->results && workspace->one;
}

void workspace_free(Workspace *workspace) {
    for (size_t i = 0; i < workspace->buffers.count; i++)
        gpu_buffer_release(workspace->gpu, workspace->buffers.items[i]->handle);
    for (size_t i = 0; i < workspace->sent.count; i++)
        gpu_buffer_release(workspace->gpu, workspace->sent.items[i]->readback);
    gpu_buffer_release(workspace->gpu, workspace->readback.handle);
    arena_free(&workspace->arena);
    *workspace = (Workspace){0};
}

Buffer *workspace_add_buffer(Workspace *workspace) {
    Buffer *buffer = ARENA_NEW(&workspace->arena, Buffer, 1);
    return buffer && LIST_PUSH(&workspace->arena, &workspace->buffers, buffer) ? buffer : NULL;
}

Buffer *workspace_temporary(Workspace *workspace, size_t index) {
    while (workspace->temporaries.count <= index) {
        Buffer *buffer = workspace_add_buffer(workspace);
        if (!buffer || !LIST_PUSH(&workspace->arena, &workspace->temporaries, buffer)) return NULL;
    }
    return workspace->temporaries.items[index];
}

bool workspace_reserve(Workspace *workspace, Buffer *buffer, uint64_t size, Error *error) {
    if (size == 0 || (size <= buffer->size && gpu_buffer_is_valid(workspace->gpu, buffer->handle)))
        return true;
    workspace->generation += buffer->handle != NULL;
    workspace->allocations++;
    gpu_buffer_release(workspace->gpu, buffer->handle);
    GpuUsage usage = buffer == &workspace->readback ? GPU_READBACK : GPU_STORAGE;
    buffer->handle = gpu_buffer_create(workspace->gpu, usage, size, error);
    buffer->size = buffer->handle ? size : 0;
    return buffer->handle;
}

bool workspace_reserve_results(Workspace *workspace, uint64_t size, Error *error) {
    TRY(workspace_reserve(workspace, workspace->one, sizeof(uint32_t), error));
    gpu_buffer_write(workspace->gpu, workspace->one->handle, 0, &(uint32_t){1}, sizeof(uint32_t));
    return workspace_reserve(workspace, workspace->results, size, error) &&
           workspace_reserve(workspace, &workspace->readback, size, error);
}

uint64_t workspace_bytes(const Workspace *workspace) {
    uint64_t bytes = workspace->readback.size;
    for (size_t i = 0; i < workspace->buffers.count; i++)
        bytes += workspace->buffers.items[i]->size;
    return bytes;
}
