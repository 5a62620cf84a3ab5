// What falls to one workgroup of an attention kernel: QUERIES queries that share one head of keys,
// and one split of those keys. Each lane of a vector of scores belongs to one query.

const LOWEST = -0x1.fffffep127f;

struct Heads {
    batch: u32,
    head: u32,   // of the keys
    first: u32,  // query, counted over times and then over the heads that share the keys
}

fn queries_from(heads: Heads, at: u32) -> U { return min(heads.first + at + LANE_INDICES, U(p.queries - 1u)); }
fn head_of(heads: Heads, query: U) -> U { return heads.head * SHARING + query % SHARING; }

fn row_of(heads: Heads, query: U) -> U {
    return (heads.batch * p.times + query / SHARING) * p.key_heads * SHARING + head_of(heads, query);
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
    return min(u32(p.position) + query / SHARING + 1u, U(p.keys));
#else
    return U(p.keys);
#end
}

#if HAS_MASK
fn mask_of(heads: Heads, query: U, key: u32) -> F {
    let rows = (heads.batch * p.key_heads * SHARING + head_of(heads, query)) * p.times + query / SHARING;
    return F(mask(rows.x, key).x, mask(rows.y, key).x, mask(rows.z, key).x, mask(rows.w, key).x);
}
#end

fn masked(score: F, heads: Heads, query: U, key: u32, end: u32) -> F {
    var total = score;
#if HAS_MASK
    let given = mask_of(heads, query, min(key, end - 1u));
#if MASK_REPLACES
    total = select(given, score, given == F());
#else
    total += given;
#end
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

struct Share {
    heads: Heads,
    split: u32,
    start: u32,
    end: u32,
}

fn share_of(group: u32) -> Share {
    let split = group % p.splits;
    let pair = group / (p.splits * p.blocks);
    // The last queries see the most keys, so they go first.
    let block = p.blocks - 1u - (group / p.splits) % p.blocks;
    let heads = Heads(pair / p.key_heads, pair % p.key_heads, block * QUERIES);
    let start = split * p.keys_per_split;
    let end = min(start + p.keys_per_split, reach_of(queries_from(heads, QUERIES - 1u)).x);
    return Share(heads, split, start, end);
}
