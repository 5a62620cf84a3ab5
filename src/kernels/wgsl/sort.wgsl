// One pass of a stable merge sort of positions. A thread counts what goes before its own element,
// which says where to put it, so no two threads write to one place.

// Integers that compare as the elements do, with NaN above everything and -0 equal to 0.
#if IS_WIDE
fn key(row: u32, col: u32) -> W { return rank_${t}(x(row, col)) ^ select(W(), ~W(), IS_DESCENDING != 0u); }
fn goes_before(a: W, b: W, wins_ties: bool) -> bool { return is_below(a, b) || (all(a == b) && wins_ties); }
#else
fn goes_before(a: i32, b: i32, wins_ties: bool) -> bool { return a < b || (a == b && wins_ties); }

fn key(row: u32, col: u32) -> i32 {
#if t == f
    let value = x(row, col);
    let magnitude = I(magnitude_bits(value));
    let rising = select(select(magnitude, -magnitude, is_negative(value)), I(0x7fffffff), is_nan(value)).x;
#else
    let rising = x(row, col).x;
#end
    return select(rising, ~rising, IS_DESCENDING != 0u);
}
#end

fn run(group: u32, thread: u32) {
    let at = group * THREADS + thread;
    if (at >= p.count) {
        return;
    }
    let row = at / p.length;
    let col = at % p.length;
    let start = col - col % p.span;
    let end = start + min(p.span, p.length - start);
#if IS_FIRST
    let own = key(row, col);
    var place = start;
    for (var other = start; other < end; other++) {
        place += u32(goes_before(key(row, other), own, other < col));
    }
    finish(row, place, I(i32(col)));
#else
    // Each half of the span is in order. Of equal elements, those of the first half go first.
    let position = halves(row, col).x;
    let own = key(row, u32(position));
    let middle = min(start + p.span / 2u, end);
    let is_first_half = col < middle;
    var low = select(start, middle, is_first_half);
    var high = select(middle, end, is_first_half);
    while (low < high) {
        let probe = low + (high - low) / 2u;
        if (goes_before(key(row, u32(halves(row, probe).x)), own, !is_first_half)) {
            low = probe + 1u;
        } else {
            high = probe;
        }
    }
    finish(row, col + low - middle, I(position));
#end
}
