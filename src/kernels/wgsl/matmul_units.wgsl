// A product on matrix units. Each subgroup keeps FRAGMENTS_Y by FRAGMENTS_X square fragments of sums,
// in 32 bits, and multiplies operands that the workgroup has staged in 16.
//
// If IS_PRECISE, an operand is staged as two halves: itself, and 2^11 times what that rounded away.
// Three products then give the bits of float32. The units round their sums towards zero, so each stage
// is summed apart, and added outside them.

#include matmul_operands
#include matmul_place
#include matmul_range

alias Halves = vec4<f16>;
alias Left = coop_mat${SIZE}x${SIZE}<f16, A>;
alias Right = coop_mat${SIZE}x${SIZE}<f16, B>;
alias Sums = coop_mat${SIZE}x${SIZE}<f32, C>;

const SIZE_QUADS = SIZE / 4u;

// Rows are padded by 16 bytes, which keeps them aligned and in different banks.
const LEFT_PITCH = STEP + 2u;
const RIGHT_PITCH = TILE_QUADS + 2u;
const RIGHT_START = TILE_ROWS * LEFT_PITCH;
const REMAINDERS = RIGHT_START + 4u * STEP * RIGHT_PITCH;

var<workgroup> tile: array<Halves, REMAINDERS * (1u + IS_PRECISE)>;
var<workgroup> results: array<F, THREADS * FRAGMENT_QUADS>;

fn stage(at: u32, value: F) {
#if IS_PRECISE
    // A compiler that could see these bits go unchanged would take the rounding for none.
    let bits = vec2(pack2x16float(value.xy), pack2x16float(value.zw)) | vec2(p.zero);
    let rounded = F(unpack2x16float(bits.x), unpack2x16float(bits.y));
    tile[at] = Halves(rounded);
    tile[at + REMAINDERS] = Halves((value - rounded) * 0x1p11f);
#else
    tile[at] = Halves(value);
#end
}

// The row and quad, within the tile, of the sums that a thread delivers in one of its turns.
fn result_at(thread: u32, turn: u32) -> vec2<u32> {
    let subgroup = thread / SUBGROUP;
    let fragment = turn / FRAGMENT_QUADS;
    let at = turn % FRAGMENT_QUADS * SUBGROUP + thread % SUBGROUP;
    return vec2((subgroup / SUBGROUPS_X * FRAGMENTS_Y + fragment / FRAGMENTS_X) * SIZE + at / SIZE_QUADS,
                (subgroup % SUBGROUPS_X * FRAGMENTS_X + fragment % FRAGMENTS_X) * SIZE_QUADS + at % SIZE_QUADS);
}

// `turns` has a bit for each result that halves could not give. The subgroup sums those in float32.
fn deliver_doubtful(place: Place, thread: u32, turns: u32) {
    let lane = thread % SUBGROUP;
    var left_over = turns;
    loop {
        let next = subgroupMin(countTrailingZeros(left_over) * SUBGROUP + lane);
        if (next >= 32u * SUBGROUP) {
            break;
        }
        let at = result_at(thread - lane + next % SUBGROUP, next / SUBGROUP);
        let row = row_in(place, at.x);
        var sum = F();
        for (var quad = place.start + lane; quad < place.end; quad += SUBGROUP) {
            let a = load_left(row, depth_at(quad, place.end));
#for k 4
            sum += a[${k}] * load_right(place.batch, 4u * quad + ${k}u, place.end, col_in(place, at.y));
#end
        }
        sum = subgroupAdd(sum);
        if (lane == next % SUBGROUP) {
            deliver(place, at.x, at.y, sum);
            left_over &= left_over - 1u;
        }
    }
}

fn run(group: u32, thread: u32) {
    let place = place_of(group);
    let subgroup = thread / SUBGROUP;
    let left_corner = subgroup / SUBGROUPS_X * FRAGMENTS_Y * SIZE * LEFT_PITCH;
    let right_corner = RIGHT_START + subgroup % SUBGROUPS_X * FRAGMENTS_X * SIZE_QUADS;

    let left_row = thread / STEP;
    let left_quad = thread % STEP;
    let right_row = first_staged_row(thread);
    let right_quad = thread % TILE_QUADS;
    let right_col = col_in(place, right_quad);
#for i LEFT_LOADS
    let line${i} = left_row + ${i}u * (THREADS / STEP);
    let row${i} = row_in(place, line${i});
#end
#for i FRAGMENTS_Y
#for j FRAGMENTS_X
    var sums${i}_${j}: Sums;
#end
#end

    guess_scales(thread);
    for (var attempt = 0u; ; attempt++) {
#for i FRAGMENTS_Y
#for j FRAGMENTS_X
        sums${i}_${j} = Sums();
#end
#end
#for i LEFT_LOADS
        var left${i} = load_left(row${i}, depth_at(place.start + left_quad, place.end));
        var left_peak${i} = 0.0;
#end
        var fetched = fetch_right(place.batch, 4u * place.start + right_row, place.end, right_col);
        var right_peak = F();
        let right_scale = column_scales(right_quad);

        for (var quad = place.start; quad < place.end; quad += STEP) {
#for i LEFT_LOADS
            left_peak${i} = max(left_peak${i}, largest_of(abs(left${i})));
            stage(line${i} * LEFT_PITCH + left_quad, left${i} * line_scales[line${i}]);
#end
#for i RIGHT_LOADS
#if SHARES_WORDS
            let right${i} = unpack_right(fetched, thread, ${i}u);
#else
            let right${i} = fetched[${i}];
#end
            right_peak = max(right_peak, abs(right${i}));
            stage(RIGHT_START + (right_row + ${i}u * STAGED_ROW_STEP) * RIGHT_PITCH + right_quad, right${i} * right_scale);
#end
            workgroupBarrier();

            let depth = depth_at(quad + STEP + left_quad, place.end);
#for i LEFT_LOADS
            left${i} = load_left(row${i}, depth);
#end
            fetched = fetch_right(place.batch, 4u * (quad + STEP) + right_row, place.end, right_col);

#include matmul_units_step
            workgroupBarrier();
        }

#for i LEFT_LOADS
        note_peak(line${i}, left_peak${i});
#end
#for lane 4
        note_peak(TILE_ROWS + 4u * right_quad + ${lane}u, right_peak[${lane}]);
#end
        if (!rescale(thread, attempt)) {
            break;
        }
    }

    // Only memory tells which thread has which sums. A barrier after a result would wait for its store.
    let own_results = subgroup * SIZE * SIZE_QUADS;
#for i FRAGMENTS_Y
#for j FRAGMENTS_X
    let fragment${i}_${j} = sums${i}_${j};
    coopStoreT(fragment${i}_${j}, &results[own_results], SIZE_QUADS);
    workgroupBarrier();
#for part FRAGMENT_QUADS
    let sum${i}_${j}_${part} = results[own_results + ${part}u * SUBGROUP + thread % SUBGROUP];
#end
    workgroupBarrier();
#end
#end

    var doubtful_turns = 0u;
#for j FRAGMENTS_X
    let columns${j} = column_lines(result_at(thread, ${j}u * FRAGMENT_QUADS).y);
#end
#for i FRAGMENTS_Y
#for part FRAGMENT_QUADS
    {
        let first_turn = ${i}u * FRAGMENTS_X * FRAGMENT_QUADS + ${part}u;
        let row = row_lines(result_at(thread, first_turn).x);
#for j FRAGMENTS_X
        let turn${j} = first_turn + ${j}u * FRAGMENT_QUADS;
        let is_sure${j} = deliver_if_sure(place, result_at(thread, turn${j}), sum${i}_${j}_${part}, row, columns${j});
        doubtful_turns |= u32(!is_sure${j}) << turn${j};
#end
    }
#end
#end
    deliver_doubtful(place, thread, doubtful_turns);
}
