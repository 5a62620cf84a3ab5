// Gives halves the range of float32. Each line of a tile, which is a row of the left matrix or a column
// of the right, is staged times a power of two. A guess suits nearly all models. If some line's largest
// element shows it wrong, the tile is computed again with the right one. A line can also span more than
// halves do, so a sum that is small enough to have suffered from that is in doubt.

const LINES = TILE_ROWS + 4u * TILE_QUADS;
const LEFT_GUESS = 0x1p4f;
const RIGHT_GUESS = 0x1p8f;
const LEAST_PEAK = 0x1p-8f;
const MOST_PEAK = 0x1p15f;
const BEST_PEAK_EXPONENT = 13;
const MOST_SCALE_EXPONENT = 100;  // so that no sure sum underflows as it is scaled back
const LEAST_SURE_SUM = 0x1p-16f;  // as a share of its lines' peaks

var<workgroup> line_scales: array<f32, LINES>;
var<workgroup> peaks: array<atomic<u32>, LINES>;
var<workgroup> last_attempt: u32;

fn largest_of(x: F) -> f32 { return max(max(x.x, x.y), max(x.z, x.w)); }
fn note_peak(line: u32, peak: f32) { atomicMax(&peaks[line], bitcast<u32>(peak)); }
fn peak_of(line: u32) -> f32 { return bitcast<f32>(atomicLoad(&peaks[line])); }

fn column_scales(quad: u32) -> F {
    let at = TILE_ROWS + 4u * quad;
    return F(line_scales[at], line_scales[at + 1u], line_scales[at + 2u], line_scales[at + 3u]);
}

fn guess_scales(thread: u32) {
    for (var line = thread; line < LINES; line += THREADS) {
        line_scales[line] = select(RIGHT_GUESS, LEFT_GUESS, line < TILE_ROWS);
        atomicStore(&peaks[line], 0u);
    }
    if (thread == 0u) {
        last_attempt = 0u;
    }
    workgroupBarrier();
}

// Whether the tile must be computed again.
fn rescale(thread: u32, attempt: u32) -> bool {
    workgroupBarrier();
    for (var line = thread; line < LINES; line += THREADS) {
        let peak = peak_of(line);
        let scaled = peak * line_scales[line];
        if (peak > 0.0 && (scaled < LEAST_PEAK || scaled > MOST_PEAK)) {
            let exponent = BEST_PEAK_EXPONENT + 127 - i32(bitcast<u32>(peak) >> 23u);
            line_scales[line] = bitcast<f32>((min(exponent, MOST_SCALE_EXPONENT) + 127) << 23u);
            last_attempt = 1u;
        }
    }
    return attempt < workgroupUniformLoad(&last_attempt);
}

struct Lines {
    inverse_scales: F,
    least_sure: F,
}

// A line of zeros leaves no doubt.
fn lines_of(peak: F, scale: F) -> Lines {
    return Lines(bitcast<F>(U(0x7f000000u) - bitcast<U>(scale)), select(F(-1e30), peak * scale * LEAST_SURE_SUM, peak > F()));
}

fn row_lines(row: u32) -> Lines { return lines_of(F(peak_of(row)), F(line_scales[row])); }

fn column_lines(quad: u32) -> Lines {
    let at = TILE_ROWS + 4u * quad;
    return lines_of(F(peak_of(at), peak_of(at + 1u), peak_of(at + 2u), peak_of(at + 3u)), column_scales(quad));
}

// Delivers a quad of sums at their true scale, unless one is in doubt.
fn deliver_if_sure(place: Place, at: vec2<u32>, sum: F, row: Lines, columns: Lines) -> bool {
    let result = sum * row.inverse_scales * columns.inverse_scales;
    let is_sure = all(is_finite(result) & (abs(sum) >= row.least_sure + columns.least_sure));
    if (is_sure) {
        deliver(place, at.x, at.y, result);
    }
    return is_sure;
}
