// Gives each thread four columns of one row, to compute.

fn run(group: u32, thread: u32) {
    let quad = group * THREADS + thread;
    if (quad < p.quads) {
        compute(quad / p.quads_per_row, 4u * (quad % p.quads_per_row));
    }
}
