// Gives each thread one element, to compute.

fn run(group: u32, thread: u32) {
    let at = group * THREADS + thread;
    if (at < p.count) {
        compute(at / p.cols, at % p.cols);
    }
}
