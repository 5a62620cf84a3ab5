// The largest value such that it and those above it weigh at least the target, or the lowest. One
// workgroup finds it a byte at a time, from a histogram of the values that still match.

var<workgroup> histogram: array<atomic<u32>, 256>;
// The key's leading bytes. Unless it is atomic, Metal's compiler may keep an old value across a barrier.
var<workgroup> found: atomic<u32>;

// Larger floats get smaller keys. Applied to a key, it gives the float's bits back.
fn flip(bits: U) -> U { return select(bits ^ U(0x7fffffffu), bits, bits >= U(0x80000000u)); }

fn run(group: u32, thread: u32) {
    var prefix = 0u;
    var unreached = u32(p.goal);  // the weight; only thread 0 keeps count
    for (var byte = 0u; byte < 4u; byte++) {
        let shift = 24u - 8u * byte;
        let settled = ~(0xffffffffu >> (8u * byte));
        for (var bin = thread; bin < 256u; bin += THREADS) {
            atomicStore(&histogram[bin], 0u);
        }
        workgroupBarrier();

        // Neighbours mostly fall in one bin, so a thread adds up each run before it takes a turn.
        var bin = 0u;
        var pending = 0u;
        for (var col = 4u * thread; col < p.length; col += 4u * THREADS) {
            let keys = flip(bitcast<U>(values(0u, col)));
            let counts = (col + COMPONENTS < U(p.length)) & ((keys & U(settled)) == U(prefix));
            let amounts = select(U(), U(weights(0u, col)), counts);
#for c 4
            if (amounts[${c}] != 0u) {
                let next = (keys[${c}] >> shift) & 255u;
                if (next != bin) {
                    atomicAdd(&histogram[bin], pending);
                    bin = next;
                    pending = 0u;
                }
                pending += amounts[${c}];
            }
#end
        }
        atomicAdd(&histogram[bin], pending);
        workgroupBarrier();

        if (thread == 0u) {
            var at = 0u;
            for (; at < 255u && atomicLoad(&histogram[at]) < unreached; at++) {
                unreached -= atomicLoad(&histogram[at]);
            }
            atomicStore(&found, prefix | (at << shift));
        }
        workgroupBarrier();
        prefix = atomicLoad(&found);
    }
    if (thread == 0u) {
        finish(0u, 0u, select(bitcast<F>(flip(U(prefix))), F(LOWEST), prefix == 0xffffffffu));
    }
}
