// Nothing but the epilogue, for four elements a thread.

fn run(group: u32, thread: u32) {
    let quad = group * THREADS + thread;
    if (quad < p.quads) {
#if IS_FLAT
        finish(0u, 4u * quad, F());
#else
        finish(quad / p.quads_per_row, 4u * (quad % p.quads_per_row), F());
#end
#if CAN_FAIL
        if (fault != 0) {
            status[0] = u32(fault);
        }
#end
    }
}
