// What each row of a mask leaves of the keys: the first, the end, and whether the mask must be read
// between them. So attention skips what a causal, sliding or padding mask hides, however it was made.

#include across name=max_across type=I combine=max
#include across name=count_across type=I combine=add_i

const HIDING = -1e38; // a key under such a mask weighs nothing beside one that is not

fn run(group: u32, thread: u32, subgroup_size: u32) {
    let slot = group * (THREADS / LANES) + thread / LANES;
    let length = i32(p.length);
    var first = I(length);
    var end = I();
    var zeros = I();
    for (var col = 4u * (thread % LANES); col < p.length; col += 4u * LANES) {
        let given = mask(min(slot, p.rows - 1u), col);
        let keys = I(col + COMPONENTS);
        let is_seen = (keys < I(length)) & (is_nan(given) | (bitcast<U>(given) < bitcast<U>(F(HIDING))));
        first = select(first, min(first, keys), is_seen);
        end = select(end, keys + 1, is_seen);
        zeros += I(is_seen) & is_zero_f(given);
    }
    let ends = max_across(max(I(-first.xy, end.xy), I(-first.zw, end.zw)), thread, subgroup_size);
    let span = abs(max(ends.xz, ends.yw));
    let plain = dot(count_across(zeros, thread, subgroup_size), I(1));
    if (thread % LANES == 0u && slot < p.rows) {
        // A query that sees no key takes them all alike.
        finish(slot, 0u, select(I(span, i32(plain != span.y - span.x), 0), I(0, length, 1, 0), span.y == 0));
    }
}
