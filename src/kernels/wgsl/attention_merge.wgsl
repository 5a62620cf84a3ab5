// Joins the splits of attention.wgsl, each weighed by how its peak stands to the highest.

fn run(group: u32, thread: u32) {
    let at = group * THREADS + thread;
    if (at >= p.quads) {
        return;
    }
    let row = at / p.quads_per_row;
    let col = 4u * (at % p.quads_per_row);
    // Splits past what the query sees may not have been written.
    let reach = u32(p.position) + (row / p.heads) % p.times + 1u;
    let splits = min(p.splits, (reach + p.keys_per_split - 1u) / p.keys_per_split);

    var peak = -0x1.fffffep127f;
    var total = 0.0;
    var sum = F();
    for (var split = 0u; split < splits; split++) {
        let part = statistics(row * p.splits + split, 0u);
        let new_peak = max(peak, part.x);
        let decay = exp(peak - new_peak);
        let weight = exp(part.x - new_peak);
        total = total * decay + part.y * weight;
        sum = sum * decay + sums(row * p.splits + split, col) * weight;
        peak = new_peak;
    }
    finish(row, col, sum / select(total, p.total_if_masked, total == 0.0));
}
