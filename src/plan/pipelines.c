#include "plan/pipelines.h"

#include <string.h>

#include "kernels/template.h"

static bool expand(const Dispatch *dispatch, Arena *scratch, GpuShader *out_shader, Error *error) {
    Text text = {0};
    const char *source = template_expand(dispatch->recipe, &text, error)
                             ? arena_copy(scratch, text.chars, text.length)
                             : NULL;
    text_free(&text);
    *out_shader =
        (GpuShader){source, dispatch->binding_count, dispatch->writable, dispatch->uses_subgroups};
    return source;
}

static GpuPipeline *find(Pipelines *pipelines, const char *recipe) {
    pthread_mutex_lock(&pipelines->lock);
    GpuPipeline *pipeline = table_get(&pipelines->by_recipe, recipe, strlen(recipe));
    pthread_mutex_unlock(&pipelines->lock);
    return pipeline;
}

static bool keep(Pipelines *pipelines, const char *recipe, GpuPipeline *pipeline) {
    pthread_mutex_lock(&pipelines->lock);
    bool kept =
        table_put(&pipelines->arena, &pipelines->by_recipe, recipe, strlen(recipe), pipeline);
    pthread_mutex_unlock(&pipelines->lock);
    return kept;
}

bool pipelines_start(Pipelines *pipelines, const Dispatch *dispatches, size_t count,
                     PendingPipelines *pending, Error *error) {
    Arena *arena = &pending->arena;
    Table started = {0};
    for (size_t i = 0; i < count; i++) {
        const char *recipe = dispatches[i].recipe;
        size_t length = strlen(recipe);
        if (find(pipelines, recipe) || table_get(&started, recipe, length)) continue;
        if (pending->count == 0) {
            TRY(pending->recipes = ARENA_NEW(arena, const char *, count - i));
            TRY(pending->shaders = ARENA_NEW(arena, GpuShader, count - i));
        }
        GpuShader *shader = &pending->shaders[pending->count];
        TRY(expand(&dispatches[i], arena, shader, error));
        TRY(pending->recipes[pending->count++] = arena_copy(arena, recipe, length));
        TRY(table_put(arena, &started, recipe, length, shader));
    }
    if (pending->count == 0) return true;
    pending->compilation =
        gpu_compile_start(pipelines->gpu, pending->shaders, pending->count, error);
    return pending->compilation;
}

bool pipelines_finish(Pipelines *pipelines, PendingPipelines *pending, Error *error) {
    bool ok =
        !pending->compilation || gpu_compile_finish(pipelines->gpu, pending->compilation, error);
    for (size_t i = 0; ok && pending->compilation && i < pending->count; i++)
        ok = keep(pipelines, pending->recipes[i], pending->shaders[i].pipeline);
    arena_free(&pending->arena);
    *pending = (PendingPipelines){0};
    return ok;
}

static bool find_all(Pipelines *pipelines, const Dispatch *dispatches, GpuDispatch *commands,
                     size_t count) {
    for (size_t i = 0; i < count; i++)
        TRY(commands[i].pipeline = find(pipelines, dispatches[i].recipe));
    return true;
}

bool pipelines_provide(Pipelines *pipelines, const Dispatch *dispatches, GpuDispatch *commands,
                       size_t count, Error *error) {
    if (find_all(pipelines, dispatches, commands, count)) return true;
    PendingPipelines pending = {0};
    bool started = pipelines_start(pipelines, dispatches, count, &pending, error);
    return pipelines_finish(pipelines, &pending, error) && started &&
           find_all(pipelines, dispatches, commands, count);
}
