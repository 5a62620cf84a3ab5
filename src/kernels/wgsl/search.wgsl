// A binary search for each value: how many of `sorted` go before it.

// As in PyTorch, a NaN on either side sends the search upwards.
fn goes_before(element: ${type}, value: ${type}) -> bool {
    let is_before = select(element.x < value.x, element.x <= value.x, COUNTS_EQUAL != 0u);
#if IS_FLOAT
    return is_before || is_nan(element).x || is_nan(value).x;
#else
    return is_before;
#end
}

fn run(group: u32, thread: u32) {
    let at = group * THREADS + thread;
    if (at >= p.count) {
        return;
    }
    let row = at / p.cols;
    let col = at % p.cols;
    let value = values(row, col);
    var low = 0u;
    var high = p.length;
    while (low < high) {
        let middle = low + (high - low) / 2u;
        if (goes_before(sorted(0u, middle), value)) {
            low = middle + 1u;
        } else {
            high = middle;
        }
    }
    finish(row, col, I(i32(low)));
}
