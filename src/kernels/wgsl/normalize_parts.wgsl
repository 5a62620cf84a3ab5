// A layer norm of a few long rows, as a group norm is. A workgroup takes one part of a row. The first
// dispatch finds each part's count, mean and sum of squared deviations. The second joins those, and
// writes the part. Rows that are neighbours in memory go to neighbouring workgroups.

#include across name=sum_across type=f32 combine=plus

fn sum_before(end: u32, value: F, col: u32) -> f32 {
    return dot(select(F(), value, col + LANE_INDICES < U(end)), F(1.0));
}

fn run(group: u32, thread: u32, subgroup_size: u32) {
    let row = group % p.rows;
    let part = group / p.rows;
    let start = min(part * p.part_length, p.length);
    let end = min(start + p.part_length, p.length);
    let first = start + 4u * thread;
#if HAS_MOMENTS
    var one = F();
    if (thread < p.parts) {
        one = moments(row * p.parts + thread, 0u);
    }
    let mean = sum_across(one.x / f32(p.length) * one.y, thread, subgroup_size);
    let squares = sum_across(one.z + one.x * (one.y - mean) * (one.y - mean), thread, subgroup_size);
    let scale = inverseSqrt(squares / f32(p.length) + p.epsilon);
    for (var col = first; col < end; col += 4u * THREADS) {
        finish(row, col, (x(row, col) - mean) * scale);
    }
#else
    var sum = 0.0;
    for (var col = first; col < end; col += 4u * THREADS) {
        sum += sum_before(end, x(row, col), col);
    }
    let count = f32(end - start);
    let mean = sum_across(sum, thread, subgroup_size) / max(count, 1.0);
    var squares = 0.0;
    for (var col = first; col < end; col += 4u * THREADS) {
        let deviation = x(row, col) - mean;
        squares += sum_before(end, deviation * deviation, col);
    }
    squares = sum_across(squares, thread, subgroup_size);
    if (thread == 0u) {
        finish(row * p.parts + part, 0u, F(count, mean, squares, 0.0));
    }
#end
}
