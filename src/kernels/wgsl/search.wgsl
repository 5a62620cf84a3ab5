// A binary search for each value: how many of `sorted` are less than it.

fn run(group: u32, thread: u32) {
    let at = group * THREADS + thread;
    if (at >= p.count) {
        return;
    }
    let row = at / p.cols;
    let col = at % p.cols;
    let value = values(row, col).x;
    var low = 0u;
    var high = p.length;
    while (low < high) {
        let middle = low + (high - low) / 2u;
        if (sorted(0u, middle).x < value) {
            low = middle + 1u;
        } else {
            high = middle;
        }
    }
    finish(row, col, I(i32(low)));
}
