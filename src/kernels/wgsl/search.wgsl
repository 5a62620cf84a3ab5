// A binary search for each value: how many of `sorted` go before it.

#include each_element

fn compute(row: u32, col: u32) {
    let value = values(row, col);
    var low = 0u;
    var high = p.length;
    while (low < high) {
        let middle = low + (high - low) / 2u;
        let element = sorted(row * HAS_ROWS, middle);
        // As in PyTorch, a NaN on either side sends the search upwards.
        if ((${precedes}_${t}(element, value) | is_nan_${t}(element) | is_nan_${t}(value)).x != 0) {
            low = middle + 1u;
        } else {
            high = middle;
        }
    }
    finish(row, col, I(i32(low)));
}
