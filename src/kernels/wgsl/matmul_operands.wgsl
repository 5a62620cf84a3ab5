// The two matrices of a product. The shared axis is counted in quads of four elements.
//
// A convolution is a product whose left matrix is gathered from the image as it is read: its shared
// axis runs over the taps, and for each over the channels, padded to whole quads if IS_RAGGED.

#include weights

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
    var value = Value(0);
    if (depth.is_inside & tap.is_inside) {
        value = ${exact_left}(tap.row, depth.channel);
    }
#if IS_RAGGED
    value = select(Value(0), value, depth.channel + COMPONENTS < U(p.channels));
#end
    return value;
}

struct RightRow {
    row: u32,
    is_inside: bool,
}

// `k` counts elements of the padded axis.
fn right_row_at(k: u32, end: u32) -> RightRow {
#if IS_RAGGED
    let tap = k / (4u * p.quads_per_tap);
    let channel = k - tap * 4u * p.quads_per_tap;
    return RightRow(tap * p.channels + channel, all(vec2(k, channel) < vec2(4u * end, p.channels)));
#else
    return RightRow(k, k < 4u * end);
#end
}

#if RIGHT_IS_HALF
fn load_right(matrix: u32, k: u32, end: u32, col: u32) -> F {
    let at = right_row_at(k, end);
    let levels = ${exact_right}(matrix * p.right_rows + select(0u, at.row, at.is_inside), col);
    return select(F(), scaled_by_column(matrix, col, levels), at.is_inside);
}
#else
fn decode_right(levels: right_Bits, group: Group, k: u32) -> Value {
#if IS_PACKED
    let nibbles = (levels >> U(4u * (k % 8u))) & I(15);
    return scaled_by(group, less_zero_points(bitcast<F>(nibbles | I(0x4b000000)) - (0x1p23f + 8.0), group));
#else
    return scaled_by(group, less_zero_points(Value(right_decode(levels)), group));
#end
}

fn load_right(matrix: u32, k: u32, end: u32, col: u32) -> Value {
    let at = right_row_at(k, end);
    var value = Value(0);
    if (at.is_inside) {
        value = decode_right(fetch_levels(matrix, at.row >> (3u * IS_PACKED), col), fetch_group(matrix, at.row, col), k);
    }
    return scaled_by_column(matrix, col, value);
}
#end

#if STEP
// A thread loads RIGHT_LOADS rows of the right matrix. Where rows can share a word or a group, they are
// neighbours, and it fetches fewer.
const RIGHT_LANES = TILE_QUADS >> RIGHT_IS_HALF;

struct FetchedRight {
    levels: array<right_Bits, LEVEL_FETCHES>,
    groups: array<Group, GROUP_FETCHES>,
}

fn loaded_row(thread: u32, i: u32) -> u32 {
#if ROWS_SHARE
    return thread / RIGHT_LANES * RIGHT_LOADS + i;
#else
    return thread / RIGHT_LANES + i * (THREADS / RIGHT_LANES);
#end
}

fn loaded_quad(thread: u32) -> u32 { return (thread % RIGHT_LANES) << RIGHT_IS_HALF; }

fn fetch_right(place: Place, quad: u32, thread: u32) -> FetchedRight {
    let col = col_in(place, loaded_quad(thread));
    var fetched = FetchedRight();
#for i RIGHT_LOADS
    let at${i} = right_row_at(4u * quad + loaded_row(thread, ${i}u), place.end);
#end
#for i LEVEL_FETCHES
    if (at${i}.is_inside) {
        fetched.levels[${i}] = fetch_levels(place.matrix, at${i}.row >> (3u * IS_PACKED), col);
    }
#end
#for i GROUP_FETCHES
    if (at${i}.is_inside) {
        fetched.groups[${i}] = fetch_group(place.matrix, at${i}.row, col);
    }
#end
    return fetched;
}

#if RIGHT_IS_HALF == 0
// The array has no alias, since Safari miscompiles its construction through one.
fn decode_fetched(fetched: FetchedRight, thread: u32) -> array<Value, RIGHT_LOADS> {
    return array<Value, RIGHT_LOADS>(
#for i RIGHT_LOADS
        decode_right(fetched.levels[${i}u % LEVEL_FETCHES], fetched.groups[${i}u % GROUP_FETCHES], loaded_row(thread, ${i}u)),
#end
    );
}
#end
#end
