// Ends a gated product whose two halves were stored.

fn run(group: u32, thread: u32) {
    let quad = group * THREADS + thread;
    if (quad < p.quads) {
        let row = quad / p.quads_per_row;
        let col = 4u * (quad % p.quads_per_row);
        finish(row, col, ${activation}_f(halves(row, col)) * halves(row, col + 4u * p.quads_per_row));
    }
}
