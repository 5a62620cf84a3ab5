// The two matrices of a product. The shared axis is counted in quads of four elements.
//
// A convolution is a product whose left matrix is gathered from the image as it is read: its shared
// axis runs over the taps, and for each over the channels, padded to whole quads if IS_RAGGED.

struct Depth {
    is_inside: bool,
    channel: u32,
    offset: vec3<i32>,
}

#if IS_WINDOWED
#include window

alias Row = Pixel;

fn row_at(index: u32) -> Row { return pixel_at(index); }

fn depth_at(quad: u32, end: u32) -> Depth {
    let tap = quad / p.quads_per_tap;
    return Depth(quad < end, 4u * (quad - tap * p.quads_per_tap), tap_offset(tap));
}

fn source_of(row: Row, depth: Depth) -> Tap { return tap_at(row, depth.offset); }
#else
alias Row = u32;

struct Tap {
    row: u32,
    is_inside: bool,
}

fn row_at(index: u32) -> Row { return index; }
fn depth_at(quad: u32, end: u32) -> Depth { return Depth(quad < end, 4u * quad, vec3(0)); }
fn source_of(row: Row, depth: Depth) -> Tap { return Tap(row, true); }
#end

fn load_left(row: Row, depth: Depth) -> Value {
    let tap = source_of(row, depth);
    var value = Value();
    if (depth.is_inside & tap.is_inside) {
        value = left(tap.row, depth.channel);
    }
#if IS_RAGGED
    value = select(Value(), value, depth.channel + LANE_INDICES < U(p.channels));
#end
    return value;
}

// `k` counts elements of the padded axis.
fn load_right(batch: u32, k: u32, end: u32, col: u32) -> Value {
#if IS_RAGGED
    let tap = k / (4u * p.quads_per_tap);
    let channel = k - tap * 4u * p.quads_per_tap;
    let is_inside = (k < 4u * end) & (channel < p.channels);
    let row = tap * p.channels + channel;
#else
    let is_inside = k < 4u * end;
    let row = k;
#end
    var value = Value();
    if (is_inside) {
#if IS_PACKED
        let nibbles = (right(row / 8u, col) >> U(4u * (row % 8u))) & I(15);
        value = F(nibbles - 8) * scales(row / p.group_size, col);
#else
        value = Value(right(batch * p.right_rows_per_batch + row, col));
#end
    }
    return value;
}

// A thread stages RIGHT_LOADS rows of the right matrix. Fetching and unpacking are apart, so that the
// wait for memory passes while the stage before is multiplied.
#if SHARES_WORDS
struct Fetched {
    words: I,
    scales: F,
}

fn first_staged_row(thread: u32) -> u32 { return thread / TILE_QUADS * RIGHT_LOADS; }
const STAGED_ROW_STEP = 1u;

fn fetch_right(batch: u32, k: u32, end: u32, col: u32) -> Fetched {
    var fetched = Fetched();
    if (k < 4u * end) {
        fetched = Fetched(right(k / 8u, col), scales(k / p.group_size, col));
    }
    return fetched;
}

fn unpack_right(fetched: Fetched, thread: u32, i: u32) -> Value {
    let nibbles = (fetched.words >> U(4u * (first_staged_row(thread) % 8u + i))) & I(15);
    return (bitcast<F>(nibbles | I(0x4b000000)) - (0x1p23f + 8.0)) * fetched.scales;
}
#elif STEP
fn first_staged_row(thread: u32) -> u32 { return thread / TILE_QUADS; }
const STAGED_ROW_STEP = THREADS / TILE_QUADS;

// The array has no alias, since Safari miscompiles its construction through one.
fn fetch_right(batch: u32, k: u32, end: u32, col: u32) -> array<Value, RIGHT_LOADS> {
    return array<Value, RIGHT_LOADS>(
#for i RIGHT_LOADS
        load_right(batch, k + ${i}u * STAGED_ROW_STEP, end, col),
#end
    );
}
#end
