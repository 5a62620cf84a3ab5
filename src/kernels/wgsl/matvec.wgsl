// GEMV: a few rows times weights, which is bound by how fast those can be read. A workgroup takes ROWS rows and
// SPREAD quads of columns, and its LANES teams share the depth, a run of QUADS quads within one group at a
// time. In a gated product, the second half of a team takes the columns that the first half's are gates for.

#include fence
#include weights
#include across name=sum_across type=F combine=add_f
#include across name=squares_across type=f32 combine=plus

const RUN = 4u * QUADS;

struct Weights {
    levels: array<right_Bits, FETCHES>,
    group: Group,
}

fn fetch(matrix: u32, first: u32, col: u32) -> Weights {
    var weights = Weights();
    if (first < p.depth) {
#for i FETCHES
        weights.levels[${i}] = fetch_levels(matrix, (first >> (3u * IS_PACKED)) + ${i}u, col);
#end
        weights.group = fetch_group(matrix, first, col);
    }
    return weights;
}

// A nibble that is ORed into a mantissa where its lowest bit is worth 1 needs no conversion. With
// the exponent in a parameter, the mask and the OR can compile to one instruction.
fn nibbles_at(words: U, nibble: u32) -> F {
    let base = bitcast<u32>(p.whole_mantissa) - ((4u * nibble) << 23u);
    return bitcast<F>((words & U(15u << (4u * nibble))) | U(base)) - (bitcast<f32>(base) + 8.0);
}

struct Input {
    x: F,
    squares: f32,  // before the gains
}

struct Fetched {
    x: F,
    gains: F,
}

fn fetch_input(row: u32, k: u32) -> Fetched {
#if IS_NORMALIZED
    return Fetched(left(row, k), gains(row, k));
#else
    return Fetched(left(row, k), F(1.0));
#end
}

fn input_of(fetched: Fetched) -> Input { return Input(fetched.x * fetched.gains, dot(fetched.x, fetched.x)); }

#if SHARED_LOADS
// A team reads its part of each row once. Parts are padded, to fall in different banks.
const PITCH = QUADS + 1u;
var<workgroup> shared_values: array<F, ROWS * LANES * PITCH>;
#if IS_NORMALIZED
var<workgroup> shared_squares: array<f32, ROWS * LANES * PITCH>;

fn shared_input(at: u32) -> Input { return Input(shared_values[at], shared_squares[at]); }
#else
fn shared_input(at: u32) -> Input { return Input(shared_values[at], 0.0); }
#end

fn part_of(r: u32, thread: u32) -> u32 { return (r * LANES + thread / SPREAD) * PITCH; }

fn fetch_part(row: u32, first: u32, thread: u32) -> array<Fetched, SHARED_LOADS> {
    return array<Fetched, SHARED_LOADS>(
#for i SHARED_LOADS
        fetch_input(row, min(first, p.depth - RUN) + 4u * min(thread % SPREAD + ${i}u * SPREAD, QUADS - 1u)),
#end
    );
}

fn store_shared(r: u32, part: array<Fetched, SHARED_LOADS>, thread: u32) {
#for i SHARED_LOADS
    let quad${i} = thread % SPREAD + ${i}u * SPREAD;
    if (quad${i} < QUADS) {
        let input = input_of(part[${i}]);
        shared_values[part_of(r, thread) + quad${i}] = input.x;
#if IS_NORMALIZED
        shared_squares[part_of(r, thread) + quad${i}] = input.squares;
#end
    }
#end
}
#end

const RESULTS = SPREAD >> IS_GATED;
#if IS_GATED
var<workgroup> results: array<F, SPREAD>;
#end

// Adds up the teams' parts of a row, and gives what its epilogue takes.
fn result_of(sum: F, squares: f32, scales: F, thread: u32, subgroup_size: u32) -> F {
    var total = sum_across(sum, thread, subgroup_size) * scales;
#if IS_NORMALIZED
    total *= inverseSqrt(squares_across(squares, thread, subgroup_size) / f32(p.depth) + p.epsilon);
#end
#if IS_GATED
    if (thread < SPREAD) {
        results[thread] = total;
    }
    workgroupBarrier();
    total = ${activation}_f(total) * results[RESULTS + thread % RESULTS];
#if ROWS != 1
    workgroupBarrier();
#end
#end
    return total;
}

fn run(group: u32, thread: u32, subgroup_size: u32) {
    let block = group % p.blocks;
    let batch = block / p.blocks_per_batch;
    let first_row = batch * p.rows_per_batch + block % p.blocks_per_batch * ROWS;
    let last_row = (batch + 1u) * p.rows_per_batch - 1u;
    let matrix = matrix_of(batch);
    let quad = group / p.blocks * RESULTS + thread % RESULTS;
    let side = thread % SPREAD / RESULTS;
    let col = 4u * (side * p.col_quads + min(quad, p.col_quads - 1u));
    // Halves reach 2^15, and a sum of such could overflow where that of the weights would not.
    let column_scales = scaled_by_column(matrix, col, F(1.0));
    let level_scales = select(F(1.0), column_scales, HAS_FLOAT_LEVELS == 1u);
    let sum_scales = select(column_scales, F(1.0), HAS_FLOAT_LEVELS == 1u);
#for r ROWS
    let row${r} = min(first_row + ${r}u, last_row);
    var total${r} = F();
    var squares${r} = 0.0;
#if SHARED_LOADS
    var part${r} = fetch_part(row${r}, thread / SPREAD * RUN, thread);
#end
#end
    var next = fetch(matrix, thread / SPREAD * RUN, col);
    for (var start = 0u; start < p.depth; start += LANES * RUN) {
        let first = start + thread / SPREAD * RUN;
#if SHARED_LOADS
#for r ROWS
        store_shared(${r}u, part${r}, thread);
        part${r} = fetch_part(row${r}, first + LANES * RUN, thread);
#end
#end
        let weights = next;
        next = fetch(matrix, first + LANES * RUN, col);
#if SHARED_LOADS
        fence();
#end
        if (first < p.depth) {
#for r ROWS
            var sum${r} = F();
#end
#for i QUADS
#for k 4
#if IS_PACKED
            let levels${i}_${k} = nibbles_at(U(weights.levels[${i} / 2]) >> U(16u * (${i}u % 2u)), ${k}u);
#else
            let levels${i}_${k} = F(right_decode(weights.levels[4 * ${i} + ${k}])) * level_scales;
#end
            let weights${i}_${k} = less_zero_points(levels${i}_${k}, weights.group);
#end
#for r ROWS
#if SHARED_LOADS
            let input${i}_${r} = shared_input(part_of(${r}u, thread) + ${i}u);
#else
            let input${i}_${r} = input_of(fetch_input(row${r}, first + 4u * ${i}u));
#end
#for k 4
            sum${r} += input${i}_${r}.x[${k}] * weights${i}_${k};
#end
            squares${r} += input${i}_${r}.squares;
#end
#end
#for r ROWS
            total${r} += scaled_by(weights.group, sum${r});
#end
        }
#if SHARED_LOADS
        workgroupBarrier();
#end
    }

#for r ROWS
    let result${r} = result_of(total${r}, squares${r}, sum_scales, thread, subgroup_size);
#end
#for r ROWS
    if (thread < RESULTS && quad < p.col_quads && first_row + ${r}u <= last_row) {
        finish(row${r}, col, result${r});
    }
#end
}
