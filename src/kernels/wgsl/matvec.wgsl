// One row times weights, which is bound by how fast they can be read. A workgroup takes SPREAD quads of
// columns, and its LANES teams share the depth, a run of QUADS quads within one group at a time. In a
// gated product, the second half of a team takes the columns that the first half's are gates for.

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

fn input_at(row: u32, k: u32) -> Input {
    let x = left(row, k);
#if IS_NORMALIZED
    return Input(x * gains(row, k), dot(x, x));
#else
    return Input(x, 0.0);
#end
}

#if STAGED_LOADS
// A team reads its part of the row once. Parts are padded, to fall in different banks.
const PITCH = QUADS + 1u;
var<workgroup> staged: array<F, LANES * PITCH>;
#if IS_NORMALIZED
var<workgroup> staged_squares: array<f32, LANES * PITCH>;

fn staged_input(at: u32) -> Input { return Input(staged[at], staged_squares[at]); }
#else
fn staged_input(at: u32) -> Input { return Input(staged[at], 0.0); }
#end

fn stage(row: u32, first: u32, thread: u32) {
#for i STAGED_LOADS
    let quad${i} = min(thread % SPREAD + ${i}u * SPREAD, QUADS - 1u);
    let input${i} = input_at(row, min(first, p.depth - RUN) + 4u * quad${i});
#end
#for i STAGED_LOADS
    if (thread % SPREAD + ${i}u * SPREAD < QUADS) {
        staged[thread / SPREAD * PITCH + quad${i}] = input${i}.x;
#if IS_NORMALIZED
        staged_squares[thread / SPREAD * PITCH + quad${i}] = input${i}.squares;
#end
    }
#end
}
#end

#if IS_GATED
var<workgroup> results: array<F, SPREAD>;
#end

fn run(group: u32, thread: u32, subgroup_size: u32) {
    const RESULTS = SPREAD >> IS_GATED;
    let row = group % p.rows;
    let matrix = matrix_of(row / p.rows_per_batch);
    let quad = group / p.rows * RESULTS + thread % RESULTS;
    let side = thread % SPREAD / RESULTS;
    let col = 4u * (side * p.col_quads + min(quad, p.col_quads - 1u));
    // Halves reach 2^15, and a sum of such could overflow where that of the weights would not.
    let column_scales = scaled_by_column(matrix, col, F(1.0));
    let level_scales = select(F(1.0), column_scales, HAS_FLOAT_LEVELS == 1u);
    var total = F();
    var squares = 0.0;
    var next = fetch(matrix, thread / SPREAD * RUN, col);
    for (var start = 0u; start < p.depth; start += LANES * RUN) {
        let first = start + thread / SPREAD * RUN;
#if STAGED_LOADS
        stage(row, first, thread);
#end
        let weights = next;
        next = fetch(matrix, first + LANES * RUN, col);
#if STAGED_LOADS
        workgroupBarrier();
#end
        if (first < p.depth) {
            var sum = F();
#for i QUADS
#if STAGED_LOADS
            let input${i} = staged_input(thread / SPREAD * PITCH + ${i}u);
#else
            let input${i} = input_at(row, first + 4u * ${i}u);
#end
#for k 4
#if IS_PACKED
            let levels${i}_${k} = nibbles_at(U(weights.levels[${i} / 2]) >> U(16u * (${i}u % 2u)), ${k}u);
#else
            let levels${i}_${k} = F(right_decode(weights.levels[4 * ${i} + ${k}])) * level_scales;
#end
            sum += input${i}.x[${k}] * less_zero_points(levels${i}_${k}, weights.group);
#end
            squares += input${i}.squares;
#end
            total += scaled_by(weights.group, sum);
        }
#if STAGED_LOADS
        workgroupBarrier();
#end
    }

    total = sum_across(total, thread, subgroup_size) * select(column_scales, F(1.0), HAS_FLOAT_LEVELS == 1u);
#if IS_NORMALIZED
    total *= inverseSqrt(squares_across(squares, thread, subgroup_size) / f32(p.depth) + p.epsilon);
#end
#if IS_GATED
    if (thread < SPREAD) {
        results[thread] = total;
    }
    workgroupBarrier();
    total = ${activation}_f(total) * results[RESULTS + thread % RESULTS];
#end
    if (thread < RESULTS && quad < p.col_quads) {
        finish(row, col, total);
    }
}
