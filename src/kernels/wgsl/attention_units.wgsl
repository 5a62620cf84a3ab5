// Flash attention on matrix units. A subgroup keeps BLOCKS fragments of queries, and their sums. Only memory
// tells which thread has which element, so scores pass through it to ROW_LANES threads for each query,
// and come back as weights. IS_PRECISE is as in matmul_units.wgsl.
//
// Sums too would pass through memory to be rescaled, so a query's peak moves only once it is far behind.

const QUERIES = THREADS / SUBGROUP * BLOCKS * SIZE;
const KEY_BLOCK = BLOCK_FRAGMENTS * SIZE;
const ROW_LANES = SUBGROUP / SIZE;

// A row of the tile holds a key and its value. After those, each subgroup has room for one fragment.
const KEY_SPACE = KEY_FRAGMENTS * SIZE_QUADS;
const VALUE_SPACE = VALUE_FRAGMENTS * SIZE_QUADS;
const PITCH = KEY_SPACE + VALUE_SPACE + PADDING;
const RESTS = KEY_BLOCK * PITCH;
const OWN_START = RESTS * (1u + IS_PRECISE);
const OWN_PITCH = THREADS / SUBGROUP * SIZE_QUADS + PADDING;

// Weights lie within 2^14, and operands are stored times GUESS.
const WEIGHT_EXPONENT = 6.0;
const MOST_LAG = 5.5;
const GUESS = select(1.0, 16.0, IS_PRECISE == 1u);
const LEAST_VALUE = select(0x1p-17f, 0x1p-20f, IS_PRECISE == 1u);  // of a quad
const LEAST_COLUMN = select(0x1p-14f, 0x1p-12f, IS_PRECISE == 1u); // of values

var<workgroup> tile: array<Halves, OWN_START + SIZE * OWN_PITCH>;
var<workgroup> passing: array<F, SIZE * OWN_PITCH>;
var<workgroup> flags: array<atomic<u32>, 4>;
const LAST_MOVE = 0; // the first key of the last block in which a peak moved
const DOUBT = 1;

var<private> is_in_doubt: bool; // whether this thread has met what halves cannot hold

fn halves_of(x: F) -> Split {
#if IS_PRECISE
    return split(x);
#else
    return Split(Halves(x), Halves());
#end
}

#include attention_place
#include attention_plainly
#include attention_shared name=k lanes=${KEY_LANES} loads=${KEY_LOADS} is_half=${KEYS_ARE_HALF} width=p.key_width quads=KEY_SPACE start=0u
#include attention_shared name=v lanes=${VALUE_LANES} loads=${VALUE_LOADS} is_half=${VALUES_ARE_HALF} width=p.value_width quads=VALUE_SPACE start=KEY_SPACE

// A thread's part of a fragment.
struct Part {
    quads: array<F, PART_QUADS>,
}

fn own_corner(thread: u32) -> u32 { return thread / SUBGROUP * SIZE_QUADS; }
fn own_place(thread: u32) -> u32 { return own_corner(thread) + thread % SUBGROUP / ROW_LANES * OWN_PITCH + thread % ROW_LANES; }
fn quad_at(fragment: u32, i: u32, thread: u32) -> u32 { return fragment * SIZE_QUADS + i * ROW_LANES + thread % ROW_LANES; }

fn part_of(sums: Sums, thread: u32) -> Part {
    pass_on(sums, own_corner(thread), OWN_PITCH);
    subgroupBarrier();
    var part: Part;
#for i PART_QUADS
    part.quads[${i}] = passing[own_place(thread) + ${i}u * ROW_LANES];
#end
    subgroupBarrier();
    return part;
}

fn left_of(part: Part, thread: u32, takes_rest: bool) -> Left {
#for i PART_QUADS
    let halves${i} = halves_of(part.quads[${i}]);
    tile[OWN_START + own_place(thread) + ${i}u * ROW_LANES] = select(halves${i}.rounded, halves${i}.rest, takes_rest);
#end
    subgroupBarrier();
    let fragment = left_fragment(OWN_START + own_corner(thread), OWN_PITCH);
    subgroupBarrier();
    return fragment;
}

fn decayed(sums: Sums, decay: f32, thread: u32) -> Sums {
    let part = part_of(sums, thread);
#for i PART_QUADS
    passing[own_place(thread) + ${i}u * ROW_LANES] = part.quads[${i}] * decay;
#end
    subgroupBarrier();
    let fragment = sums_fragment(own_corner(thread), OWN_PITCH);
    subgroupBarrier();
    return fragment;
}

fn load_query(row: u32, fragment: u32, thread: u32) -> Part {
    var part: Part;
#for i PART_QUADS
    let quad${i} = quad_at(fragment, ${i}u, thread);
    let x${i} = within_width(q(row, 4u * min(quad${i}, KEY_QUADS - 1u)), quad${i});
    part.quads[${i}] = select(F(), x${i} * p.scale * GUESS, quad${i} < KEY_QUADS);
    is_in_doubt |= largest_of(abs(part.quads[${i}])) > LARGEST_HALF;
#end
    return part;
}

fn within_span(scores: F, span: Span, start: u32, key: u32) -> F {
    var total = scores;
#if HAS_MASK
    if (span.reads_mask) {
        total = with_mask(scores, mask_from(start, min(key, (p.keys - 1u) & ~3u)));
    }
#end
    return select(F(HIDDEN), total, (key + COMPONENTS >= U(span.first)) & (key + COMPONENTS < U(span.end)));
}

fn across_row(x: f32) -> f32 { return subgroupShuffleXor(x, ROW_LANES - 1u); }

fn run(group: u32, thread: u32) {
    let share = share_of(group, thread);
    let heads = share.heads;
    if (share.is_idle) {
        return;
    }
    fetch_k(share, share.start, thread);
    fetch_v(share, share.start, thread);
#for b BLOCKS
    let index${b} = (thread / SUBGROUP * BLOCKS + ${b}u) * SIZE + thread % SUBGROUP / ROW_LANES;
    let query${b} = queries_from(heads, index${b});
    let row${b} = row_of(heads, query${b}).x;
    var span${b} = span_of(heads, query${b});
    span${b}.end = min(span${b}.end, share.end);
#if HAS_MASK
    let mask_start${b} = mask_start(mask_row(heads, query${b}).x);
#else
    let mask_start${b} = 0u;
#end
    var peak${b} = LEAST_PEAK;
    var total${b} = F();
#for d KEY_FRAGMENTS
    let loaded${b}_${d} = load_query(row${b}, ${d}u, thread);
#end
#for d KEY_FRAGMENTS
    let q${b}_${d} = left_of(loaded${b}_${d}, thread, false);
#if IS_PRECISE
    let q_rest${b}_${d} = left_of(loaded${b}_${d}, thread, true);
#end
#end
#for d VALUE_FRAGMENTS
    var sums${b}_${d} = Sums();
#end
#end
    store_shared_k(thread);
    fetch_k(share, share.start + KEY_BLOCK, thread);
    if (thread < 2u) {
        atomicStore(&flags[thread], 0u);
    }
    workgroupBarrier();

    // Values go to shared memory while keys are multiplied, and the next keys while values are.
    for (var first_key = share.start; first_key < share.end; first_key += KEY_BLOCK) {
        store_shared_v(thread);
        fetch_v(share, first_key + KEY_BLOCK, thread);
#for j BLOCK_FRAGMENTS
#for d KEY_FRAGMENTS
        let k${j}_${d} = transposed_fragment(${j}u * SIZE * PITCH + ${d}u * SIZE_QUADS, PITCH);
#if IS_PRECISE
        let k_rest${j}_${d} = transposed_fragment(${j}u * SIZE * PITCH + ${d}u * SIZE_QUADS + RESTS, PITCH);
#end
#end
#for b BLOCKS
        var products${b}_${j} = Sums();
#if IS_PRECISE
#for d KEY_FRAGMENTS
        products${b}_${j} = multiply_add(q_rest${b}_${d}, k${j}_${d}, products${b}_${j});
        products${b}_${j} = multiply_add(q${b}_${d}, k_rest${j}_${d}, products${b}_${j});
#end
        products${b}_${j} = products${b}_${j} * (1.0 / REST_SCALE);
#end
#for d KEY_FRAGMENTS
        products${b}_${j} = multiply_add(q${b}_${d}, k${j}_${d}, products${b}_${j});
#end
#end
#end

#for b BLOCKS
#for j BLOCK_FRAGMENTS
        var scores${b}_${j} = part_of(products${b}_${j}, thread);
#for i PART_QUADS
        scores${b}_${j}.quads[${i}] *= 1.0 / (GUESS * GUESS);
#end
#end
        // A loop, so that it stays a branch. Most blocks lie within the span.
        let needs_mask${b} = span${b}.reads_mask | (first_key < span${b}.first) | (first_key + KEY_BLOCK > span${b}.end);
        for (var turns = u32(needs_mask${b}); turns != 0u; turns = p.zero) {
#for j BLOCK_FRAGMENTS
#for i PART_QUADS
            scores${b}_${j}.quads[${i}] = within_span(scores${b}_${j}.quads[${i}], span${b}, mask_start${b}, first_key + 4u * quad_at(${j}u, ${i}u, thread));
#end
#end
        }
#end

#for b BLOCKS
        var highest${b} = F(LEAST_PEAK);
#for j BLOCK_FRAGMENTS
#for i PART_QUADS
        highest${b} = max(highest${b}, scores${b}_${j}.quads[${i}]);
#end
#end
        let top${b} = max(largest_of(highest${b}), across_row(largest_of(highest${b})));
        let moves${b} = top${b} - peak${b} > MOST_LAG;
        let decay${b} = select(1.0, exp(peak${b} - top${b}), moves${b});
        peak${b} = select(peak${b}, top${b}, moves${b});
        total${b} *= decay${b};
#for j BLOCK_FRAGMENTS
#for i PART_QUADS
        scores${b}_${j}.quads[${i}] = exp2((scores${b}_${j}.quads[${i}] - peak${b}) * (1.0 / LN_2) + WEIGHT_EXPONENT);
        total${b} += scores${b}_${j}.quads[${i}];
#end
        let w${b}_${j} = left_of(scores${b}_${j}, thread, false);
#if IS_PRECISE
        let w_rest${b}_${j} = left_of(scores${b}_${j}, thread, true);
#end
#end
        if (moves${b}) {
            atomicStore(&flags[LAST_MOVE], first_key);
        }
#end
        fence();

        let last_move = atomicLoad(&flags[LAST_MOVE]);
        store_shared_k(thread);
        fetch_k(share, first_key + 2u * KEY_BLOCK, thread);
        for (var turns = u32(last_move == first_key && first_key > share.start); turns != 0u; turns = p.zero) {
#for b BLOCKS
#for d VALUE_FRAGMENTS
            sums${b}_${d} = decayed(sums${b}_${d}, decay${b}, thread);
#end
#end
        }

#for d VALUE_FRAGMENTS
#for j BLOCK_FRAGMENTS
        let v${j}_${d} = right_fragment(${j}u * SIZE * PITCH + KEY_SPACE + ${d}u * SIZE_QUADS, PITCH);
#if IS_PRECISE
        let v_rest${j}_${d} = right_fragment(${j}u * SIZE * PITCH + KEY_SPACE + ${d}u * SIZE_QUADS + RESTS, PITCH);
#end
#end
#for b BLOCKS
#if IS_PRECISE
        var part${b}_${d} = Sums();
#for j BLOCK_FRAGMENTS
        part${b}_${d} = multiply_add(w_rest${b}_${j}, v${j}_${d}, part${b}_${d});
        part${b}_${d} = multiply_add(w${b}_${j}, v_rest${j}_${d}, part${b}_${d});
#end
        part${b}_${d} = part${b}_${d} * (1.0 / REST_SCALE);
#for j BLOCK_FRAGMENTS
        part${b}_${d} = multiply_add(w${b}_${j}, v${j}_${d}, part${b}_${d});
#end
        sums${b}_${d} = sums${b}_${d} + part${b}_${d};
#else
#for j BLOCK_FRAGMENTS
        sums${b}_${d} = multiply_add(w${b}_${j}, v${j}_${d}, sums${b}_${d});
#end
#end
#end
#end
        workgroupBarrier();
    }

    let columns = F(v_peak);
    if (is_in_doubt | (largest_of(max(F(k_peak), columns)) > LARGEST_HALF) | any((columns > F()) & (columns < F(LEAST_COLUMN)))) {
        atomicStore(&flags[DOUBT], 1u);
    }
    if (workgroupUniformLoad(&flags[DOUBT]) == 1u) {
        for (var index = index0; index < index0 + BLOCKS * SIZE && heads.first + index < p.queries; index += SIZE) {
            attend_plainly(share, queries_from(heads, index), thread % ROW_LANES);
        }
        return;
    }
#for b BLOCKS
    let own_total${b} = dot(total${b}, F(1.0));
    let whole${b} = own_total${b} + f32(ROW_LANES - 1u) * across_row(own_total${b});
#for d VALUE_FRAGMENTS
    let result${b}_${d} = part_of(sums${b}_${d}, thread);
#for i PART_QUADS
    if ((heads.first + index${b} < p.queries) & (quad_at(${d}u, ${i}u, thread) < VALUE_QUADS)) {
        deliver(row${b}, share.split, quad_at(${d}u, ${i}u, thread), result${b}_${d}.quads[${i}] * (exp2(-WEIGHT_EXPONENT) / GUESS),
                peak${b}, whole${b} * exp2(-WEIGHT_EXPONENT));
    }
#end
#end
#end
}
