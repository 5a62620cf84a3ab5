// LANES threads share each result. With BY_COLUMNS, the reduced axes are rows of `x`, and a thread
// keeps four columns apart; otherwise they are its columns, and a long row is cut into parts.

#include identity
#include across name=across type=Value combine=${combine}

fn run(group: u32, thread: u32, subgroup_size: u32) {
    let lane = (thread / SPREAD) % LANES;
    let slot = group * (THREADS / LANES) + thread / (SPREAD * LANES) * SPREAD + thread % SPREAD;
    let at = min(slot, p.slots - 1u);
    let row = at / p.slots_per_row;
#if BY_COLUMNS
    let col = 4u * (at % p.slots_per_row);
    var total = start_from(row * p.length, col);
    for (var i = lane; i < p.length; i += LANES) {
        total = ${combine}(total, x(row * p.length + i, col));
    }
#else
    let col = at % p.slots_per_row;
    let identity = start_from(at / p.parts, 0u).xxxx;
    var total = identity;
    let start = (at % p.parts) * p.part_length;
    for (var i = start + 4u * lane; i < min(start + p.part_length, p.length); i += 4u * LANES) {
        total = ${combine}(total, select(identity, x(at / p.parts, i), i + COMPONENTS < U(p.length)));
    }
    total = ${combine}(total, total.zwxy);
    total = ${combine}(total, total.yxwz);
#end
    total = across(total, thread, subgroup_size);
    if (lane == 0u && slot < p.slots) {
        finish(row, col, total);
    }
}
