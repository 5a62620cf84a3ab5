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

bool pipelines_provide(Pipelines *pipelines, const Dispatch *dispatches, GpuDispatch *commands,
                       size_t count, Arena *scratch, Error *error) {
    GpuShader *shaders = ARENA_NEW(scratch, GpuShader, count);
    TRY(shaders);
    Table pending = {0};
    for (size_t i = 0; i < count; i++) {
        const char *recipe = dispatches[i].recipe;
        commands[i].pipeline = table_get(&pipelines->by_recipe, recipe, strlen(recipe));
        if (commands[i].pipeline || table_get(&pending, recipe, strlen(recipe))) continue;
        GpuShader *shader = &shaders[pending.count];
        TRY(expand(&dispatches[i], scratch, shader, error));
        TRY(table_put(scratch, &pending, recipe, strlen(recipe), shader));
    }
    TRY(gpu_compile(pipelines->gpu, shaders, pending.count, error));

    for (size_t i = 0; i < count; i++) {
        if (commands[i].pipeline) continue;
        const char *recipe = dispatches[i].recipe;
        GpuShader *shader = table_get(&pending, recipe, strlen(recipe));
        commands[i].pipeline = shader->pipeline;
        TRY(table_put(&pipelines->arena, &pipelines->by_recipe, recipe, strlen(recipe),
                      shader->pipeline));
    }
    return true;
}
