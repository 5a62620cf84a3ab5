// Gives halves the range of float32. Each line of a tile, which is a row of the left matrix or a column
// of the right, goes to shared memory times a power of two. A guess suits nearly all models. If some line's largest
// element shows it wrong, the tile is computed again with the right one. A line can also span more than
// halves do, so a sum that is small enough to have suffered from that is in doubt.
//
// What is stored in halves goes there as it is. Unless it is a weight, it may stand for floats that halves
// cannot hold. Those take two more attempts, since the first cannot tell their peak.

const LINES = TILE_ROWS + 4u * TILE_QUADS;
const RIGHT_IS_EXACT = RIGHT_IS_HALF - RIGHT_IS_COPY;
const RESCALED_LINES = LINES - 4u * TILE_QUADS * RIGHT_IS_EXACT;
const LAST_ATTEMPT = 1u + (LEFT_IS_HALF | RIGHT_IS_COPY);

// Exponents are biased, as in a float's bits.
const LEFT_GUESS = 127u + 4u * (1u - LEFT_IS_HALF);
const RIGHT_GUESS = 127u + 8u * (1u - (RIGHT_IS_HALF | (HAS_FLOAT_LEVELS & SCALES_COLUMNS)));
const BEST_PEAK_EXPONENT = 127u + 13u;
const MOST_SCALE_EXPONENT = 127u + 100u; // so that no sure sum underflows as it is scaled back
const LEAST_PEAK = select(0x1p-12f, 0x1p-8f, IS_PRECISE == 1u);
const LEAST_SURE_SUM = select(0x1p-20f, 0x1p-16f, IS_PRECISE == 1u); // as a share of its lines' peaks

// A line's word is its peak, with the exponent of its scale for a last byte. After them comes the
// number of attempts that the tile needs, less one.
var<workgroup> lines: array<atomic<u32>, LINES + 4u>;

fn line_word(line: u32) -> u32 { return atomicLoad(&lines[line]); }
fn peaks_in(words: U) -> F { return bitcast<F>(words & U(~0xffu)); }
fn scales_in(words: U) -> F { return bitcast<F>((words & U(0xffu)) << U(23u)); }

fn column_words(quad: u32) -> U {
    let at = TILE_ROWS + 4u * quad;
    return U(line_word(at), line_word(at + 1u), line_word(at + 2u), line_word(at + 3u));
}

fn note_peak(line: u32, peak: f32) { atomicMax(&lines[line], (bitcast<u32>(peak) & ~0xffu) | (line_word(line) & 0xffu)); }

fn guess_scales(thread: u32) {
    for (var line = thread; line <= LINES; line += THREADS) {
        atomicStore(&lines[line], select(select(0u, RIGHT_GUESS, line < LINES), LEFT_GUESS, line < TILE_ROWS));
    }
    workgroupBarrier();
}

// Whether the tile must be computed again.
fn rescale(thread: u32, attempt: u32) -> bool {
    workgroupBarrier();
    for (var line = thread; line < RESCALED_LINES && attempt < LAST_ATTEMPT; line += THREADS) {
        let word = line_word(line);
        let scaled = (peaks_in(U(word)) * scales_in(U(word))).x;
        if (word >= 1u << 23u && (scaled < LEAST_PEAK || scaled > LARGEST_HALF)) {
            atomicStore(&lines[line], min(BEST_PEAK_EXPONENT + 127u - (word >> 23u), MOST_SCALE_EXPONENT));
            atomicStore(&lines[LINES], attempt + 1u);
        }
    }
    return attempt < workgroupUniformLoad(&lines[LINES]);
}

// Makes each line's word the least sum that it leaves sure, with the exponent of its inverse scale for
// the last nine bits. A line of zeros leaves no doubt. Nor does a row that meets weights in halves,
// which that does not round.
fn settle_lines(thread: u32) {
    for (var line = thread; line < LINES; line += THREADS) {
        let word = line_word(line);
        let share = LEAST_SURE_SUM * f32(1u - select(0u, RIGHT_IS_EXACT, line < TILE_ROWS));
        let least_sure = select(-1e30, (peaks_in(U(word)) * scales_in(U(word))).x * share, word > 0xffu);
        atomicStore(&lines[line], (bitcast<u32>(min(least_sure, 1e30)) & ~0x1ffu) | (254u - (word & 0xffu)));
    }
    workgroupBarrier();
}

// What a quad of columns needs, once the lines are settled.
struct Columns {
    words: U,
    scales: F,
}

fn columns_at(place: Place, quad: u32) -> Columns {
    return Columns(column_words(quad), scaled_by_column(place.matrix, col_in(place, quad), F(1.0)));
}

struct Unscaled {
    sum: F,
    is_sure: bool,
}

fn unscaled(sum: F, row_word: u32, columns: Columns) -> Unscaled {
    let inverses = select(bitcast<F>(columns.words << U(23u)), F(1.0), RIGHT_IS_EXACT == 1u);
    let result = sum * bitcast<f32>(row_word << 23u) * inverses * columns.scales;
    let is_large = all(abs(sum) >= bitcast<f32>(row_word) + bitcast<F>(columns.words));
    return Unscaled(result, all(vec2(is_large, is_finite(F(dot(abs(result), F(1.0)))).x)));
}
