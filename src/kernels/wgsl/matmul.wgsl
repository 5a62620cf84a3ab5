// A register-tiled GEMM. Each thread keeps ROWS by QUADS quads of sums in registers, and SLICES
// copies of the threads share the work.

#include matmul_operands
#include matmul_place

const TEAM = THREADS_X * THREADS_Y;

// One K-block of both matrices. Rows of the left are padded, to fall in different banks.
const DEPTH = SLICES * STEP;
const LEFT_PITCH = DEPTH + 1u;
const RIGHT_START = TILE_ROWS * LEFT_PITCH;

#if SHARED_QUADS
var<workgroup> tile: array<Value, SHARED_QUADS>;
#end

fn run(group: u32, thread: u32) {
    let x = thread % THREADS_X;
    let y = (thread / THREADS_X) % THREADS_Y;
    let slice = thread / TEAM;
    let place = place_of(group);
    let start = place.start;
    let end = place.end;

#for i ROWS
#for j QUADS
    var sum${i}_${j} = Value(0);
#end
#end

#if STEP
    // The next K-block is fetched into registers while this one is multiplied.
    let left_row = thread / DEPTH;
    let left_quad = thread % DEPTH;
#for i LEFT_LOADS
    let row${i} = row_in(place, left_row + ${i}u * (THREADS / DEPTH));
    var left${i} = load_left(row${i}, depth_at(start + left_quad, end));
#end
    var fetched = fetch_right(place, start, thread);
    let column_scales = scaled_by_column(place.matrix, col_in(place, loaded_quad(thread)), Value(1));

    for (var quad = start; quad < end; quad += DEPTH) {
#for i LEFT_LOADS
        tile[(left_row + ${i}u * (THREADS / DEPTH)) * LEFT_PITCH + left_quad] = left${i};
#end
        let rights = decode_fetched(fetched, thread);
#for i RIGHT_LOADS
        tile[RIGHT_START + loaded_row(thread, ${i}u) * TILE_QUADS + loaded_quad(thread)] = rights[${i}] * column_scales;
#end
        workgroupBarrier();

        let next = quad + DEPTH;
        let depth = depth_at(next + left_quad, end);
#for i LEFT_LOADS
        left${i} = load_left(row${i}, depth);
#end
        fetched = fetch_right(place, next, thread);

#for step STEP
        {
            let at = slice * STEP + ${step}u;
#for k 4
#for j QUADS
            let b${k}_${j} = tile[RIGHT_START + (4u * at + ${k}u) * TILE_QUADS + x + ${j}u * THREADS_X];
#end
#end
#for i ROWS
            let a${i} = tile[(y + ${i}u * THREADS_Y) * LEFT_PITCH + at];
#include matmul_step
#end
        }
#end
        workgroupBarrier();
    }
#else
#for i ROWS
    let row${i} = row_in(place, y + ${i}u * THREADS_Y);
#end
    for (var quad = start + slice; quad < end; quad += SLICES) {
        let depth = depth_at(quad, end);
#for k 4
#for j QUADS
        let b${k}_${j} = load_right(place.matrix, 4u * quad + ${k}u, end, col_in(place, x + ${j}u * THREADS_X));
#end
#end
#for i ROWS
        let a${i} = load_left(row${i}, depth);
#include matmul_step
#end
    }
#end

#if SLICES == 1
#for i ROWS
#for j QUADS
    deliver(place, y + ${i}u * THREADS_Y, x + ${j}u * THREADS_X, sum${i}_${j});
#end
#end
#else
    const RESULTS = TILE_ROWS * TILE_QUADS;
#for i ROWS
#for j QUADS
    tile[slice * RESULTS + (y + ${i}u * THREADS_Y) * TILE_QUADS + x + ${j}u * THREADS_X] = sum${i}_${j};
#end
#end
    workgroupBarrier();
    for (var at = thread; at < RESULTS; at += THREADS) {
        var sum = tile[at];
        for (var other = 1u; other < SLICES; other++) {
            sum += tile[other * RESULTS + at];
        }
        deliver(place, at / TILE_QUADS, at % TILE_QUADS, sum);
    }
#end
}
