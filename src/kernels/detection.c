/* Kernels on boxes. */
#include "kernels/emitters.h"

enum { THREADS = 128 };

/* Each dispatch settles one block of boxes, so no matrix of pairs is held. */
bool emit_suppression(Emitter *e, const Task *task) {
    int64_t count = tensor_count(&task->shape);
    int64_t blocks = ceil_div(count, THREADS);
    Shader s = shader_begin(e, task, "suppress");
    uint32_t block_word = shader_counter(&s, "block");
    shader_input(&s, "boxes", &task->suppression.boxes, 4, VEC4);
    shader_input(&s, "groups", &task->suppression.groups, count, SCALAR);
    shader_output(&s, "kept", &task->epilogue.result, count, SCALAR);
    shader_symbol(&s, "threshold", task->node->threshold, true);
    shader_u32(&s, "count", count);
    return shader_dispatch(&s, THREADS, blocks) && shader_repeat(&s, block_word, blocks);
}

bool emit_regions(Emitter *e, const Task *task) {
    const Tensor *image = &task->regions.images;
    int64_t channels = tensor_width(image);
    int64_t quads = tensor_count(&task->shape) / channels * ceil_div(channels, 4);
    int64_t samples = MAX(emitter_assume(e, task->node->regions.samples), 0);
    Shader s = shader_begin(e, task, "regions");
    shader_constant(&s, "IS_MAX", task->node->regions.is_max);
    shader_constant(&s, "IS_ALIGNED", task->node->regions.is_aligned);
    shader_input(&s, "image", image, channels, VEC4);
    shader_input(&s, "regions", &task->regions.regions, tensor_width(&task->regions.regions),
                 SCALAR);
    shader_fault(&s, "bad_index", FAULT_INDEX);
    shader_symbol(&s, "scale", task->node->regions.scale, true);
    shader_u32(&s, "samples", samples);
    shader_u32(&s, "images", image->sizes[0]);
    shader_u32(&s, "height", image->sizes[1]);
    shader_u32(&s, "width", image->sizes[2]);
    shader_u32(&s, "bins_down", task->shape.sizes[1]);
    shader_u32(&s, "bins_across", task->shape.sizes[2]);
    shader_u32(&s, "quads_per_row", ceil_div(channels, 4));
    shader_u32(&s, "quads", quads);
    shader_epilogue(&s, channels, VEC4);
    return shader_dispatch(&s, THREADS, ceil_div(quads, THREADS));
}
