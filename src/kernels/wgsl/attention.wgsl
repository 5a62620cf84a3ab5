// Attention that stores no score matrix. A workgroup takes 4 * BLOCKS queries that share one head of
// keys, and goes through its split of the keys THREADS at a time: each thread scores one key, and
// then the threads regroup to weigh the values. Each lane of a vector belongs to one query.

const QUERIES = 4u * BLOCKS;
const SLICES = THREADS / VALUE_QUADS;
const LOWEST = -0x1.fffffep127f;

var<workgroup> query_tile: array<F, QUERIES * KEY_QUADS>;
var<workgroup> weights: array<F, THREADS * BLOCKS>;
var<workgroup> partial_sums: array<F, THREADS * 4u>;

#include across name=max_across type=F combine=max

struct Heads {
    batch: u32,
    head: u32,   // of the keys
    first: u32,  // query, counted over times and then over the heads that share the keys
}

fn queries_from(heads: Heads, at: u32) -> U { return min(heads.first + at + LANE_INDICES, U(p.queries - 1u)); }
fn head_of(heads: Heads, query: U) -> U { return heads.head * p.sharing + query % p.sharing; }

fn row_of(heads: Heads, query: U) -> U {
    return (heads.batch * p.times + query / p.sharing) * p.key_heads * p.sharing + head_of(heads, query);
}

fn key_row(heads: Heads, key: u32) -> u32 { return (heads.batch * p.keys + key) * p.key_heads + heads.head; }

fn within_width(value: F, quad: u32) -> F {
#if IS_RAGGED
    return select(F(), value, 4u * quad + LANE_INDICES < U(p.key_width));
#else
    return value;
#end
}

// How many keys each query sees.
fn reach_of(query: U) -> U {
#if IS_CAUSAL
    return min(u32(p.position) + query / p.sharing + 1u, U(p.keys));
#else
    return U(p.keys);
#end
}

fn masked(score: F, heads: Heads, query: U, key: u32, end: u32) -> F {
    var total = score;
#if HAS_MASK
    let rows = (heads.batch * p.key_heads * p.sharing + head_of(heads, query)) * p.times + query / p.sharing;
    let col = min(key, end - 1u);
    total += F(mask(rows.x, col).x, mask(rows.y, col).x, mask(rows.z, col).x, mask(rows.w, col).x);
#end
    return select(F(-infinity()), total, U(key) < min(reach_of(query), U(end)));
}

fn deliver(row: u32, split: u32, quad: u32, sum: F, peak: f32, total: f32) {
#if IS_SPLIT
    finish(row * p.splits + split, 4u * quad, sum);
    if (quad == 0u) {
        store_statistics(row * p.splits + split, 0u, F(peak, total, 0.0, 0.0));
    }
#else
    finish(row, 4u * quad, sum / select(total, p.total_if_masked, total == 0.0));
#end
}

fn run(group: u32, thread: u32) {
    let split = group % p.splits;
    let pair = group / (p.splits * p.blocks);
    // The last queries see the most keys, so they go first.
    let block = p.blocks - 1u - (group / p.splits) % p.blocks;
    let heads = Heads(pair / p.key_heads, pair % p.key_heads, block * QUERIES);
    let start = split * p.keys_per_split;
    let end = min(start + p.keys_per_split, reach_of(queries_from(heads, QUERIES - 1u)).x);
    if (start >= end && split > 0u) {
        return;
    }

    for (var at = thread; at < QUERIES * KEY_QUADS; at += THREADS) {
        let row = row_of(heads, queries_from(heads, at / KEY_QUADS)).x;
        query_tile[at] = within_width(q(row, 4u * (at % KEY_QUADS)), at % KEY_QUADS) * p.scale;
    }
    workgroupBarrier();

    let quad = thread % VALUE_QUADS;
    let slice = thread / VALUE_QUADS;
#for b BLOCKS
    var peak${b} = F(LOWEST);
    var total${b} = F();
#for lane 4
    var sum${b}_${lane} = F();
#end
#end

    for (var first_key = start; first_key < end; first_key += THREADS) {
        let key = first_key + thread;
        let row = key_row(heads, min(key, end - 1u));
#for b BLOCKS
        var score${b} = F();
#end
        for (var d = 0u; d < KEY_QUADS; d++) {
            let part = within_width(k(row, 4u * d), d);
#for b BLOCKS
#for lane 4
            score${b}[${lane}] += dot(part, query_tile[(4u * ${b}u + ${lane}u) * KEY_QUADS + d]);
#end
#end
        }

#for b BLOCKS
        score${b} = masked(score${b}, heads, queries_from(heads, 4u * ${b}u), key, end);
        let new_peak${b} = max(peak${b}, max_across(score${b}, thread));
        let decay${b} = exp(peak${b} - new_peak${b});
        peak${b} = new_peak${b};
        total${b} *= decay${b};
#for lane 4
        sum${b}_${lane} *= decay${b}[${lane}];
#end
        weights[thread * BLOCKS + ${b}u] = exp(score${b} - peak${b});
#end
        workgroupBarrier();

        let count = select(0u, min(THREADS, end - first_key), slice < SLICES);
        for (var first = slice; first < count; first += 8u * SLICES) {
            // Eight values are asked for before any is needed.
#for i 8
            let value${i} = v(key_row(heads, first_key + min(first + ${i}u * SLICES, count - 1u)), 4u * quad);
#end
#for i 8
            if (first + ${i}u * SLICES < count) {
#for b BLOCKS
                let weight${b} = weights[(first + ${i}u * SLICES) * BLOCKS + ${b}u];
                total${b} += weight${b};
#for lane 4
                sum${b}_${lane} += weight${b}[${lane}] * value${i};
#end
#end
            }
#end
        }
        workgroupBarrier();
    }

#for b BLOCKS
    weights[thread] = total${b};
#for lane 4
    partial_sums[${lane}u * THREADS + thread] = sum${b}_${lane};
#end
    workgroupBarrier();
    for (var at = thread; at < 4u * VALUE_QUADS; at += THREADS) {
        let lane = at / VALUE_QUADS;
        var sum = F();
        var total = F();
        for (var other = 0u; other < SLICES; other++) {
            sum += partial_sums[lane * THREADS + other * VALUE_QUADS + at % VALUE_QUADS];
            total += weights[other * VALUE_QUADS];
        }
        if (heads.first + 4u * ${b}u + lane < p.queries) {
            let row = row_of(heads, queries_from(heads, 4u * ${b}u + lane)).x;
            deliver(row, split, at % VALUE_QUADS, sum, peak${b}[lane], total[lane]);
        }
    }
    workgroupBarrier();
#end
}
