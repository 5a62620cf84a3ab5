// Brings STEP quads of depth from both matrices into the tile of matmul_units.wgsl, as halves. Those
// that are stored so come eight at a time.
//
// Workgroup memory decides how many groups a core can run, so the left has only SIZE padded rows. Each
// holds LEFT_BLOCKS of the matrix's, and a fragment takes one from each.

const LEFT_BLOCKS = TILE_ROWS / SIZE;
const LEFT_PITCH = LEFT_BLOCKS * STEP + PADDING;
const RIGHT_PITCH = TILE_QUADS + PADDING;
const RIGHT_START = SIZE * LEFT_PITCH;
const RESTS = RIGHT_START + 4u * STEP * RIGHT_PITCH;
const LEFT_LANES = STEP >> LEFT_IS_HALF;

var<workgroup> tile: array<Halves, RESTS + IS_PRECISE * RIGHT_START + RIGHT_HAS_REST * (RESTS - RIGHT_START)>;

// What a thread keeps while it goes along the depth.
var<private> rows: array<Row, LEFT_LOADS>;
var<private> left_scales: array<f32, LEFT_LOADS>;
var<private> right_scales: F;
#if LEFT_IS_HALF
var<private> left_peaks: array<Halves, LEFT_LOADS>;
#else
var<private> left_peaks: array<f32, LEFT_LOADS>;
#end
#if RIGHT_IS_HALF
var<private> right_peaks: array<Halves, 2>;
#else
var<private> right_peaks: array<F, 1>;
#end

fn left_line(thread: u32, i: u32) -> u32 { return thread / LEFT_LANES + i * (THREADS / LEFT_LANES); }
fn loaded_depth(thread: u32) -> u32 { return (thread % LEFT_LANES) << LEFT_IS_HALF; }
fn left_place(line: u32, quad: u32) -> u32 { return line * STEP + line / LEFT_BLOCKS * PADDING + quad; }

fn begin_attempt(place: Place, thread: u32) {
#for i LEFT_LOADS
    rows[${i}] = row_in(place, left_line(thread, ${i}u));
    left_scales[${i}] = scales_in(U(line_word(left_line(thread, ${i}u)))).x;
#if LEFT_IS_HALF
    left_peaks[${i}] = Halves();
#end
#end
    right_scales = scales_in(column_words(loaded_quad(thread)));
#if RIGHT_IS_COPY
    right_peaks = array<Halves, 2>();
#end
}

fn note_column_peaks(quad: u32, peaks: F) {
#for c 4
    note_peak(TILE_ROWS + 4u * quad + ${c}u, peaks[${c}]);
#end
}

fn end_attempt(thread: u32) {
#for i LEFT_LOADS
    note_peak(left_line(thread, ${i}u), largest_of(F(left_peaks[${i}])));
#end
#for i RIGHT_PEAKS
    note_column_peaks(loaded_quad(thread) + ${i}u, F(right_peaks[${i}]));
#end
}

struct Fetched {
#if LEFT_IS_HALF
    left: array<U, LEFT_LOADS>,
#else
    left: array<F, LEFT_LOADS>,
#end
    right: FetchedRight,
}

fn fetch(place: Place, quad: u32, thread: u32) -> Fetched {
    var fetched = Fetched();
    let depth = depth_at(quad + loaded_depth(thread), place.end);
#for i LEFT_LOADS
#if LEFT_IS_HALF
    let tap${i} = source_of(rows[${i}], depth);
    if (depth.is_inside & tap${i}.is_inside) {
        fetched.left[${i}] = left_fetch(left_start(tap${i}.row), depth.channel);
    }
#else
    fetched.left[${i}] = load_left(rows[${i}], depth);
#end
#end
    fetched.right = fetch_right(place, quad, thread);
    return fetched;
}

// Returns the magnitudes.
fn store_shared_halves(at: u32, pairs: vec2<u32>) -> Halves {
    let halves = Halves(from_halves(pairs));
    tile[at] = halves;
    return abs(halves);
}

fn store_shared_floats(at: u32, x: F, has_rest: u32) {
    if (has_rest == 1u) {
        let halves = split(x);
        tile[at] = halves.rounded;
        tile[at + RESTS] = halves.rest;
    } else {
        tile[at] = Halves(x);
    }
}

#if LEFT_IS_HALF
fn store_shared_exact_left(place: Place, quad: u32, thread: u32) {
    for (var at = thread; at < TILE_ROWS * STEP + p.zero; at += THREADS) {
        let line = at / STEP;
        let x = load_left(row_in(place, line), depth_at(quad + at % STEP, place.end));
        note_peak(line, largest_of(abs(x)));
        tile[left_place(line, at % STEP)] = Halves(x * scales_in(U(line_word(line))));
    }
}
#end

#if RIGHT_IS_COPY
fn store_shared_exact_right(place: Place, quad: u32, thread: u32) {
    for (var at = thread; at < 4u * STEP * TILE_QUADS + p.zero; at += THREADS) {
        let x = load_right(place.matrix, 4u * quad + at / TILE_QUADS, place.end, col_in(place, at % TILE_QUADS));
        note_column_peaks(at % TILE_QUADS, abs(x));
        tile[RIGHT_START + at / TILE_QUADS * RIGHT_PITCH + at % TILE_QUADS] = Halves(x * scales_in(column_words(at % TILE_QUADS)));
    }
}
#end

fn store_shared(fetched: Fetched, place: Place, quad: u32, thread: u32, attempt: u32) {
#for i LEFT_LOADS
    let left${i} = fetched.left[${i}];
    let left_to${i} = left_place(left_line(thread, ${i}u), loaded_depth(thread));
#end
#if LEFT_IS_HALF
    if (attempt == 0u) {
#for i LEFT_LOADS
        let peaks${i} = max(store_shared_halves(left_to${i}, left${i}.xy), store_shared_halves(left_to${i} + 1u, left${i}.zw));
        left_peaks[${i}] = max(left_peaks[${i}], peaks${i});
#end
    } else {
        store_shared_exact_left(place, quad, thread);
    }
#else
#for i LEFT_LOADS
    left_peaks[${i}] = max(left_peaks[${i}], largest_of(abs(left${i})));
    store_shared_floats(left_to${i}, left${i} * left_scales[${i}], IS_PRECISE);
#end
#end

#if RIGHT_IS_COPY
    if (attempt > 0u) {
        store_shared_exact_right(place, quad, thread);
        return;
    }
#elif RIGHT_IS_HALF == 0
    let rights = decode_fetched(fetched.right, thread);
#end
#for i RIGHT_LOADS
    let right_to${i} = RIGHT_START + loaded_row(thread, ${i}u) * RIGHT_PITCH + loaded_quad(thread);
#if RIGHT_IS_HALF
    right_peaks[0] = max(right_peaks[0], store_shared_halves(right_to${i}, fetched.right.levels[${i}].xy));
    right_peaks[1] = max(right_peaks[1], store_shared_halves(right_to${i} + 1u, fetched.right.levels[${i}].zw));
#else
    right_peaks[0] = max(right_peaks[0], abs(rights[${i}]));
    store_shared_floats(right_to${i}, rights[${i}] * right_scales, RIGHT_HAS_REST);
#end
#end
}
