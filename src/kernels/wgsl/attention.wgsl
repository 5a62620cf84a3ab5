// Flash attention, in its most general form. A workgroup goes through its keys THREADS at a time: each
// thread scores one key, and then the threads regroup to weigh the values.

const QUERIES = 4u * BLOCKS;
const SLICES = THREADS / VALUE_QUADS;

var<workgroup> tile: array<F, max(QUERIES * KEY_QUADS, 4u * THREADS)>; // queries, and then partial sums
var<workgroup> weights: array<F, THREADS * BLOCKS>;

#include attention_place
#include across name=max_across type=F combine=max

fn run(group: u32, thread: u32, subgroup_size: u32) {
    let share = share_of(group, thread);
    let heads = share.heads;
    let end = share.end;
    if (share.is_idle) {
        return;
    }

    for (var at = thread; at < QUERIES * KEY_QUADS; at += THREADS) {
        let row = row_of(heads, queries_from(heads, at / KEY_QUADS)).x;
        tile[at] = within_width(q(row, 4u * (at % KEY_QUADS)), at % KEY_QUADS) * p.scale;
    }
    workgroupBarrier();

    let quad = thread % VALUE_QUADS;
    let slice = thread / VALUE_QUADS;
#for b BLOCKS
    var peak${b} = F(LEAST_PEAK);
    var total${b} = F();
#for c 4
    var sum${b}_${c} = F();
#end
#end

    for (var first_key = share.start; first_key < end; first_key += THREADS) {
        let key = first_key + thread;
#for b BLOCKS
        var score${b} = F();
#end
        for (var d = 0u; d < KEY_QUADS; d++) {
            let part = key_at(heads, min(key, end - 1u), d);
#for b BLOCKS
#for c 4
            score${b}[${c}] += dot(part, tile[(4u * ${b}u + ${c}u) * KEY_QUADS + d]);
#end
#end
        }

#for b BLOCKS
        score${b} = masked(capped(score${b}), heads, queries_from(heads, 4u * ${b}u), key, end);
        let new_peak${b} = max(peak${b}, max_across(score${b}, thread, subgroup_size));
        let decay${b} = exp(peak${b} - new_peak${b});
        peak${b} = new_peak${b};
        total${b} *= decay${b};
#for c 4
        sum${b}_${c} *= decay${b}[${c}];
#end
        weights[thread * BLOCKS + ${b}u] = exp(score${b} - peak${b});
#end
        workgroupBarrier();

        let count = select(0u, min(THREADS, end - first_key), slice < SLICES);
        for (var first = slice; first < count; first += 8u * SLICES) {
            // Eight values are asked for before any is needed.
#for i 8
            let value${i} = value_at(heads, first_key + min(first + ${i}u * SLICES, count - 1u), quad);
#end
#for i 8
            if (first + ${i}u * SLICES < count) {
#for b BLOCKS
                let weight${b} = weights[(first + ${i}u * SLICES) * BLOCKS + ${b}u];
                total${b} += weight${b};
#for c 4
                sum${b}_${c} += weight${b}[${c}] * value${i};
#end
#end
            }
#end
        }
        workgroupBarrier();
    }

#for b BLOCKS
    weights[thread] = total${b};
#for c 4
    tile[${c}u * THREADS + thread] = sum${b}_${c};
#end
    workgroupBarrier();
    for (var at = thread; at < 4u * VALUE_QUADS; at += THREADS) {
        let component = at / VALUE_QUADS;
        var sum = F();
        var total = F();
        for (var other = 0u; other < SLICES; other++) {
            sum += tile[component * THREADS + other * VALUE_QUADS + at % VALUE_QUADS];
            total += weights[other * VALUE_QUADS];
        }
        if (heads.first + 4u * ${b}u + component < p.queries) {
            let row = row_of(heads, queries_from(heads, 4u * ${b}u + component)).x;
            deliver(row, share.split, at % VALUE_QUADS, sum, peak${b}[component], total[component]);
        }
    }
    workgroupBarrier();
#end
}
