// A GEMM on matrix units (tensor cores). Each subgroup keeps FRAGMENTS_Y by FRAGMENTS_X square fragments of sums,
// in 32 bits, and multiplies operands that the workgroup has put in shared memory in 16.
//
// If IS_PRECISE, operands are split in two halves, and three products give the bits of float32. The units
// round their sums towards zero, so each K-block is summed apart, and added outside them.

#include matmul_operands
#include matmul_place
#include matmul_range
#include matmul_shared

// Only memory tells which thread has which sums. In each of PHASES, some subgroups pass a fragment on,
// and every thread takes one quad.
const FRAGMENT_QUADS = SIZE * SIZE_QUADS;
const PASSERS = THREADS / FRAGMENT_QUADS;
const PHASES_SHARE_COLUMNS = PASSERS % SUBGROUPS_X == 0u;

var<workgroup> passing: array<F, THREADS>;

// The row and quad, within the tile, of the sums that a thread takes in one of its turns.
fn result_at(thread: u32, turn: u32) -> vec2<u32> {
    let subgroup = turn % PHASES * PASSERS + thread / FRAGMENT_QUADS;
    let fragment = turn / PHASES;
    return vec2(thread % FRAGMENT_QUADS / SIZE_QUADS * LEFT_BLOCKS + subgroup / SUBGROUPS_X * FRAGMENTS_Y + fragment / FRAGMENTS_X,
                (subgroup % SUBGROUPS_X * FRAGMENTS_X + fragment % FRAGMENTS_X) * SIZE_QUADS + thread % SIZE_QUADS);
}

fn take_quad(sums: Sums, thread: u32, phase: u32) -> F {
    if (thread / SUBGROUP / PASSERS == phase) {
        pass_on(sums, thread / SUBGROUP % PASSERS * FRAGMENT_QUADS, SIZE_QUADS);
    }
    workgroupBarrier();
    let quad = passing[thread];
    workgroupBarrier();
    return quad;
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
        for (var quad = place.start + lane; quad < place.end; quad += 4u * SUBGROUP) {
#for i 4
            let a${i} = load_left(row, depth_at(quad + ${i}u * SUBGROUP, place.end));
#for k 4
            let b${i}_${k} = load_right(place.matrix, 4u * (quad + ${i}u * SUBGROUP) + ${k}u, place.end, col_in(place, at.y));
#end
#end
#for i 4
            sum += mat4x4(b${i}_0, b${i}_1, b${i}_2, b${i}_3) * a${i};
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
    let left_corner = subgroup / SUBGROUPS_X * FRAGMENTS_Y * STEP;
    let right_corner = RIGHT_START + subgroup % SUBGROUPS_X * FRAGMENTS_X * SIZE_QUADS;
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
        begin_attempt(place, thread);
        var quad = place.start;
        var fetched = fetch(place, quad, thread);
        store_shared(fetched, place, quad, thread, attempt);
        while (quad < place.end) {
            quad += STEP;
#if FETCHES_FIRST
            fetched = fetch(place, quad, thread);
#end
            fence();
#include matmul_units_step
        }
        end_attempt(thread);
        if (!rescale(thread, attempt)) {
            break;
        }
    }

    settle_lines(thread);
#for j FRAGMENTS_X
#for phase PHASES
    var columns${j}_${phase} = columns_at(place, result_at(thread, ${j}u * PHASES + ${phase}u).y);
    if (PHASES_SHARE_COLUMNS) {
        columns${j}_${phase} = columns${j}_0;
    }
#end
#end

    // A row of fragments at a time, whose epilogues all load before any stores.
    var doubtful_turns = 0u;
    for (var band = 0u; band < FRAGMENTS_Y + p.zero; band++) {
#for j FRAGMENTS_X
        var fragment${j} = sums0_${j};
#for i FRAGMENTS_Y
        if (band == ${i}u) {
            fragment${j} = sums${i}_${j};
        }
#end
#for phase PHASES
        let sum${j}_${phase} = take_quad(fragment${j}, thread, ${phase}u);
#end
#end
#for phase PHASES
        let row_word${phase} = line_word(result_at(thread, band * FRAGMENTS_X * PHASES + ${phase}u).x);
#end
#for j FRAGMENTS_X
#for phase PHASES
        let turn${j}_${phase} = (band * FRAGMENTS_X + ${j}u) * PHASES + ${phase}u;
        let at${j}_${phase} = result_at(thread, turn${j}_${phase});
        let true${j}_${phase} = unscaled(sum${j}_${phase}, row_word${phase}, columns${j}_${phase});
        let result${j}_${phase} = result_of(place, at${j}_${phase}.x, at${j}_${phase}.y, true${j}_${phase}.sum);
#end
#end
#for j FRAGMENTS_X
#for phase PHASES
        if (is_in_result(place, at${j}_${phase}.x, at${j}_${phase}.y)) {
            store(result_row(place, at${j}_${phase}.x), col_in(place, at${j}_${phase}.y), result${j}_${phase});
            doubtful_turns |= u32(!true${j}_${phase}.is_sure) << turn${j}_${phase};
        }
#end
#end
    }
    deliver_doubtful(place, thread, doubtful_turns);
}
