// A workgroup for each row. Each thread combines its own run, then goes over it again knowing what
// came before.

#include identity

var<workgroup> run_totals: array<Value, THREADS>;

fn run(row: u32, thread: u32) {
    let start = min(thread * p.run_length, p.length);
    let end = min(start + p.run_length, p.length);
    let identity = start_from(row, 0u);
    var total = identity;
    for (var col = start; col < end; col++) {
        total = ${combine}(total, x(row, col));
    }
    run_totals[thread] = total;
    workgroupBarrier();

#if IS_TOTAL
    if (thread == 0u) {
        for (var later = 1u; later < THREADS; later++) {
            total = ${combine}(total, run_totals[later]);
        }
        finish(row / p.cols, row % p.cols, total);
    }
#else
    total = identity;
    for (var earlier = 0u; earlier < thread && start < end; earlier++) {
        total = ${combine}(total, run_totals[earlier]);
    }
    for (var col = start; col < end; col++) {
        total = ${combine}(total, x(row, col));
        finish(row, col, total);
    }
#end
}
