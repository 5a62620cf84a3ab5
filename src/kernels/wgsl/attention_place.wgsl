// What falls to one workgroup of an attention kernel: QUERIES queries that share one head of keys,
// and one split of those keys. Each component of a vector of scores belongs to one query.

#include attention_split

// The score of a key that is not seen. A peak is never below LEAST_PEAK, beside which it weighs nothing;
// and it is far enough from the end of the range that no difference from it overflows.
const HIDDEN = -0x1p127f;
const LEAST_PEAK = -0x1.fffffep126f;

struct Heads {
    batch: u32,
    head: u32,   // of the keys
    first: u32,  // query, counted over times and then over the heads that share the keys
    k_start: u32,
    v_start: u32,
}

fn queries_from(heads: Heads, at: u32) -> U { return min(heads.first + at + COMPONENTS, U(p.queries - 1u)); }
fn head_of(heads: Heads, query: U) -> U { return heads.head * SHARING + query % SHARING; }

fn row_of(heads: Heads, query: U) -> U {
    return (heads.batch * p.times + query / SHARING) * p.key_heads * SHARING + head_of(heads, query);
}

// Keys lie evenly apart, which spares each the divisions of an address.
fn k_start_of(heads: Heads, key: u32) -> u32 { return heads.k_start + key * p.key_stride; }
fn v_start_of(heads: Heads, key: u32) -> u32 { return heads.v_start + key * p.value_stride; }
fn key_at(heads: Heads, key: u32, quad: u32) -> F { return within_width(k_from(k_start_of(heads, key), 4u * quad), quad); }
fn value_at(heads: Heads, key: u32, quad: u32) -> F { return v_from(v_start_of(heads, key), 4u * quad); }

fn within_width(value: F, quad: u32) -> F {
#if IS_RAGGED
    return select(F(), value, 4u * quad + COMPONENTS < U(p.key_width));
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

fn mask_row(heads: Heads, query: U) -> U {
    return (heads.batch * p.key_heads * SHARING + head_of(heads, query)) * p.times + query / SHARING;
}

// The keys that one query sees, and whether its mask says more of them.
struct Span {
    first: u32,
    end: u32,
    reads_mask: bool,
}

fn span_of(heads: Heads, query: U) -> Span {
#if HAS_SPANS
    let span = U(spans(mask_row(heads, query).x, 0u));
    return Span(span.x, min(span.y, reach_of(query).x), span.z != 0u);
#else
    return Span(0u, reach_of(query).x, HAS_MASK == 1u);
#end
}

fn capped(score: F) -> F {
#if IS_CAPPED
    return p.cap * tanh_f(score);
#else
    return score;
#end
}

fn with_mask(score: F, given: F) -> F {
#if MASK_REPLACES
    let total = select(given, score, given == F());
    let is_hidden = is_minus_infinity(given);
#else
    let total = score + given;
    let is_hidden = is_minus_infinity(given) & is_finite(score);
#end
    return select(select(total, F(LEAST_PEAK), total < F(LEAST_PEAK)), F(HIDDEN), is_hidden | is_minus_infinity(total));
}

#if HAS_MASK
fn mask_of(heads: Heads, query: U, key: u32) -> F {
    let rows = mask_row(heads, query);
    return F(mask(rows.x, key).x, mask(rows.y, key).x, mask(rows.z, key).x, mask(rows.w, key).x);
}
#end

fn masked(score: F, heads: Heads, query: U, key: u32, end: u32) -> F {
    var total = score;
#if HAS_MASK
    total = with_mask(score, mask_of(heads, query, min(key, end - 1u)));
#end
    return select(F(HIDDEN), total, U(key) < min(reach_of(query), U(end)));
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
    is_idle: bool, // then the merge does not read what it would write
}

#if HAS_SPANS
var<workgroup> span_ends: array<atomic<u32>, 4>;
var<workgroup> whole_span: array<U, 1>;

// From the first key that any of the group's queries sees, to the last.
fn span_of_all(heads: Heads, thread: u32) -> vec2<u32> {
    if (thread < 2u) {
        atomicStore(&span_ends[thread], 0u);
    }
    workgroupBarrier();
    for (var at = thread; at < QUERIES; at += THREADS) {
        let span = span_of(heads, queries_from(heads, at));
        atomicMax(&span_ends[0], ~span.first);
        atomicMax(&span_ends[1], span.end);
    }
    workgroupBarrier();
    if (thread == 0u) {
        whole_span[0] = U(~atomicLoad(&span_ends[0]), atomicLoad(&span_ends[1]), 0u, 0u);
    }
    return workgroupUniformLoad(&whole_span[0]).xy;
}
#end

fn share_of(group: u32, thread: u32) -> Share {
    let split = group % p.splits;
    let pair = group / (p.splits * p.blocks);
    // The last queries see the most keys, so they go first.
    let block = p.blocks - 1u - (group / p.splits) % p.blocks;
    let batch = pair / p.key_heads;
    let key_row = batch * p.keys * p.key_heads + pair % p.key_heads;
    let heads = Heads(batch, pair % p.key_heads, block * QUERIES, k_start(key_row), v_start(key_row));
    let start = split * keys_per_split();
    let end = min(start + keys_per_split(), reach_of(queries_from(heads, QUERIES - 1u)).x);
    let is_idle = start >= end && split > 0u;
#if HAS_SPANS
    let span = span_of_all(heads, thread);
    return Share(heads, split, max(start, span.x & ~3u), min(end, span.y), is_idle);
#else
    return Share(heads, split, start, end, is_idle);
#end
}
