// Flash attention for many queries, as two GEMMs whose operands pass through workgroup memory. A thread
// keeps BLOCKS blocks of four queries: their scores for KEYS keys, and QUADS quads of their results.

const QUERIES = 4u * BLOCKS * THREADS_Y;
const KEY_BLOCK = KEYS * THREADS_X;

// While scores are computed, the tile holds STEP quads of each query and key. Then it holds the
// weights, and the values of VALUE_STEP keys. Pitches are odd, so that rows fall in different banks.
const PITCH = STEP + 1u;
const KEYS_START = QUERIES * PITCH;
const WEIGHT_PITCH = QUERIES / 4u + 1u;
const VALUES_START = KEY_BLOCK * WEIGHT_PITCH;
const VALUE_PITCH = QUADS * THREADS_X;

var<workgroup> tile: array<F, SHARED_QUADS>;

#include attention_place
#include across name=max_across type=F combine=max
#include across name=sum_across type=F combine=add_f lender=max_across

fn load_query(start: u32, quad: u32) -> F {
    var value = F();
    if (quad < KEY_QUADS) {
        value = within_width(q_from(start, 4u * quad), quad);
    }
    return value;
}

fn load_key(heads: Heads, key: u32, end: u32, quad: u32) -> F {
    var value = F();
    if ((key < end) & (quad < KEY_QUADS)) {
        value = key_at(heads, key, quad);
    }
    return value;
}

fn load_value(heads: Heads, key: u32, end: u32, quad: u32) -> F {
    var value = F();
    if ((key < end) & (quad < VALUE_QUADS)) {
        value = value_at(heads, key, quad);
    }
    return value;
}

// The keys that all of four queries see.
fn spans_of(heads: Heads, queries: U) -> Span {
    var common_span = Span(0u, p.keys, false);
#for c 4
    let span${c} = span_of(heads, U(queries[${c}]));
    common_span = Span(max(common_span.first, span${c}.first), min(common_span.end, span${c}.end),
                       common_span.reads_mask || span${c}.reads_mask);
#end
    return common_span;
}

fn run(group: u32, thread: u32, subgroup_size: u32) {
    let share = share_of(group, thread);
    let heads = share.heads;
    if (share.is_idle) {
        return;
    }
    let end = share.end;
    let x = thread % THREADS_X;
    let y = thread / THREADS_X;

#for b BLOCKS
    let block${b} = y + ${b}u * THREADS_Y;
    let queries${b} = queries_from(heads, 4u * block${b});
    let spans${b} = spans_of(heads, queries${b});
    var peak${b} = F(LEAST_PEAK);
    var total${b} = F();
#for c 4
#for j QUADS
    var sum${b}_${c}_${j} = F();
#end
#end
#end

    // The next block is fetched into registers while the last is multiplied.
    const LOADED_ROWS = THREADS / STEP;
    let loaded_row = thread / STEP;
    let loaded_quad = thread % STEP;
#for i QUERY_LOADS
    let start${i} = q_start(row_of(heads, queries_from(heads, loaded_row + ${i}u * LOADED_ROWS)).x);
    var query${i} = load_query(start${i}, loaded_quad);
#end
#for i KEY_LOADS
    var key${i} = load_key(heads, share.start + loaded_row + ${i}u * LOADED_ROWS, end, loaded_quad);
#end

    for (var first_key = share.start; first_key < end; first_key += KEY_BLOCK) {
#for b BLOCKS
#for j KEYS
        var score${b}_${j} = F();
#end
#end
        for (var quad = 0u; quad < KEY_QUADS; quad += STEP) {
#for i QUERY_LOADS
            tile[(loaded_row + ${i}u * LOADED_ROWS) * PITCH + loaded_quad] = query${i};
#end
#for i KEY_LOADS
            tile[KEYS_START + (loaded_row + ${i}u * LOADED_ROWS) * PITCH + loaded_quad] = key${i};
#end
            workgroupBarrier();

            let is_last = quad + STEP >= KEY_QUADS;
            let next_quad = select(quad + STEP, 0u, is_last) + loaded_quad;
            let next_key = first_key + select(0u, KEY_BLOCK, is_last) + loaded_row;
#for i QUERY_LOADS
            query${i} = load_query(start${i}, next_quad);
#end
#for i KEY_LOADS
            key${i} = load_key(heads, next_key + ${i}u * LOADED_ROWS, end, next_quad);
#end

#for step STEP
            {
#for j KEYS
                let k${j} = tile[KEYS_START + (x + ${j}u * THREADS_X) * PITCH + ${step}u];
#end
#for b BLOCKS
#for c 4
                let q${b}_${c} = tile[(4u * block${b} + ${c}u) * PITCH + ${step}u];
#end
#for d 4
#for j KEYS
                score${b}_${j} += F(q${b}_0[${d}], q${b}_1[${d}], q${b}_2[${d}], q${b}_3[${d}]) * k${j}[${d}];
#end
#end
#end
            }
#end
            workgroupBarrier();
        }

        let block_end = min(first_key + KEY_BLOCK, end);
#for i VALUE_LOADS
#for j QUADS
        var value${i}_${j} = load_value(heads, first_key + y + ${i}u * THREADS_Y, block_end, x + ${j}u * THREADS_X);
#end
#end

#for b BLOCKS
#for j KEYS
        score${b}_${j} = capped(score${b}_${j} * p.scale);
#end
        if (spans${b}.reads_mask | (first_key < spans${b}.first) | (first_key + KEY_BLOCK > min(spans${b}.end, end))) {
#for j KEYS
            score${b}_${j} = masked(score${b}_${j}, heads, queries${b}, first_key + x + ${j}u * THREADS_X, end);
#end
        }
        var new_peak${b} = peak${b};
#for j KEYS
        new_peak${b} = max(new_peak${b}, score${b}_${j});
#end
        new_peak${b} = max_across(new_peak${b}, thread, subgroup_size);
        let decay${b} = exp(peak${b} - new_peak${b});
        peak${b} = new_peak${b};
        total${b} *= decay${b};
#for c 4
#for j QUADS
        sum${b}_${c}_${j} *= decay${b}[${c}];
#end
#end
#for j KEYS
        let weight${b}_${j} = exp(score${b}_${j} - peak${b});
        total${b} += weight${b}_${j};
        tile[(x + ${j}u * THREADS_X) * WEIGHT_PITCH + block${b}] = weight${b}_${j};
#end
#end

        for (var part = first_key; part < block_end; part += VALUE_STEP) {
#for i VALUE_LOADS
#for j QUADS
            tile[VALUES_START + (y + ${i}u * THREADS_Y) * VALUE_PITCH + x + ${j}u * THREADS_X] = value${i}_${j};
#end
#end
            workgroupBarrier();

#for i VALUE_LOADS
#for j QUADS
            value${i}_${j} = load_value(heads, part + VALUE_STEP + y + ${i}u * THREADS_Y, block_end, x + ${j}u * THREADS_X);
#end
#end

#for step VALUE_STEP
            {
#for j QUADS
                let v${j} = tile[VALUES_START + ${step}u * VALUE_PITCH + x + ${j}u * THREADS_X];
#end
#for b BLOCKS
                let weights${b} = tile[(part - first_key + ${step}u) * WEIGHT_PITCH + block${b}];
#for c 4
#for j QUADS
                sum${b}_${c}_${j} += weights${b}[${c}] * v${j};
#end
#end
#end
            }
#end
            workgroupBarrier();
        }
    }

#for b BLOCKS
    total${b} = sum_across(total${b}, thread, subgroup_size);
    let rows${b} = row_of(heads, queries${b});
#for c 4
#for j QUADS
    if ((heads.first + 4u * block${b} + ${c}u < p.queries) & (x + ${j}u * THREADS_X < VALUE_QUADS)) {
        deliver(rows${b}[${c}], share.split, x + ${j}u * THREADS_X, sum${b}_${c}_${j}, peak${b}[${c}], total${b}[${c}]);
    }
#end
#end
#end
}
