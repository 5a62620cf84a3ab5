// The keys that a mask leaves to a workgroup's queries, from the first to the last. That skips most of
// what a causal, sliding or padding mask hides, however it was made.

const HIDING = -1e38; // a key under such a mask weighs nothing beside one that is not

fn visible_span(share: Share, thread: u32, subgroup_size: u32) -> vec2<u32> {
    if (share.end <= share.start + 2u * STAGE) {
        return vec2(share.start, share.end);
    }
    // Stages are counted in floats, and the first negated, so that maxima find both ends.
    let stages = f32((share.end - share.start + STAGE - 1u) / STAGE);
    for (var block = 0u; block < BLOCKS; block++) {
        let index = thread / THREADS_X + block * THREADS_Y;
        let queries = queries_from(share.heads, 4u * index);
        var first = F(-stages);
        var end = F();
        for (var stage = 0.0; stage < stages; stage += 1.0) {
            let first_key = share.start + u32(stage) * STAGE + thread % THREADS_X;
            var is_hidden = Bools(true);
#for j KEYS
            let key${j} = min(first_key + ${j}u * THREADS_X, share.end - 1u);
            is_hidden &= (mask_of(share.heads, queries, key${j}) <= F(HIDING)) | (U(key${j}) >= reach_of(queries));
#end
            first = select(max(first, F(-stage)), first, is_hidden);
            end = select(F(stage + 1.0), end, is_hidden);
        }
        first = max_across(first, thread, subgroup_size);
        end = max_across(end, thread, subgroup_size);
        // A query that sees no key takes them all alike.
        if (thread % THREADS_X == 0u) {
            tile[2u * index] = select(first, F(), end == F());
            tile[2u * index + 1u] = select(end, F(stages), end == F());
        }
    }
    workgroupBarrier();

    if (thread == 0u) {
        var first = F(-stages);
        var end = F();
        for (var index = 0u; index < QUERIES / 4u; index++) {
            first = max(first, tile[2u * index]);
            end = max(end, tile[2u * index + 1u]);
        }
        tile[0] = max(F(first.xy, end.xy), F(first.zw, end.zw));
    }
    let ends = workgroupUniformLoad(&tile[0]);
    let span = vec2<u32>(abs(max(ends.xz, ends.yw)));
    return min(share.start + span * STAGE, vec2(share.end));
}
