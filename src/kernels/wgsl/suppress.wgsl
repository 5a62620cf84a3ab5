// Greedy suppression of boxes that are in order of their scores. A workgroup has a block of them. Each that
// is not settled meets the survivors of the block before `p.block`, and that block then settles itself.

const WORDS = THREADS / 32u;

var<workgroup> rivals: array<array<u32, WORDS>, THREADS>; // a bit for each earlier box that overlaps
var<workgroup> is_alive: array<u32, THREADS>;

fn area(box: F) -> f32 { return (box.z - box.x) * (box.w - box.y); }

fn overlaps(a: u32, b: u32) -> bool {
    let first = boxes(a, 0u);
    let second = boxes(b, 0u);
    let sides = max(min(first.zw, second.zw) - max(first.xy, second.xy), vec2(0.0));
    let shared_area = sides.x * sides.y;
    let share = div_f(F(shared_area), F(area(first) + area(second) - shared_area));
    return groups(0u, a).x == groups(0u, b).x && share.x > p.threshold && !is_nan(share).x;
}

fn settle() {
    var survivors = array<u32, WORDS>();
    for (var i = 0u; i < THREADS; i++) {
        var beaten_by = 0u;
        for (var word = 0u; word < WORDS; word++) {
            beaten_by |= rivals[i][word] & survivors[word];
        }
        is_alive[i] &= u32(beaten_by == 0u);
        survivors[i / 32u] |= is_alive[i] << (i % 32u);
    }
}

fn run(group: u32, thread: u32) {
    if (group < p.block) {
        return;
    }
    let first = p.block * THREADS;
    let own = min(group * THREADS + thread, p.count - 1u);
    var survives = group * THREADS + thread < p.count;
    if (p.block > 0u && survives) {
        survives = kept_at(kept_address(0u, own)) != 0;
        for (var other = first - THREADS; other < first && survives; other++) {
            survives = kept_at(kept_address(0u, other)) == 0 || !overlaps(other, own);
        }
    }
    if (group == p.block) {
        var bits = array<u32, WORDS>();
        for (var i = 0u; i < thread && survives; i++) {
            bits[i / 32u] |= u32(overlaps(first + i, own)) << (i % 32u);
        }
        rivals[thread] = bits;
        is_alive[thread] = u32(survives);
        workgroupBarrier();
        if (thread == 0u) {
            settle();
        }
        workgroupBarrier();
        survives = is_alive[thread] != 0u;
    }
    if (group * THREADS + thread < p.count) {
        kept(0u, own, I(i32(survives)));
    }
}
