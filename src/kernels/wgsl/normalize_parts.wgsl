// A layer norm of a few long rows, as a group norm is. A workgroup takes one part of SPREAD rows, which
// in an image lie side by side. The first dispatch finds each part's count, mean and sum of squared
// deviations. The second joins those, and writes the part.

#include across name=sum_across type=f32 combine=plus

fn sum_before(end: u32, value: F, col: u32) -> f32 {
    return dot(select(F(), value, col + COMPONENTS < U(end)), F(1.0));
}

fn run(group: u32, thread: u32, subgroup_size: u32) {
    let slot = group * SPREAD + thread % SPREAD;
    let row = slot % p.rows;
    let part = slot / p.rows;
    let lane = thread / SPREAD;
    let start = min(part * p.part_length, p.length);
    let end = min(start + p.part_length, p.length);
    let first = start + 4u * lane;
    let from_row = x_start(row);
#if HAS_MOMENTS
    var sum = 0.0;
    for (var other = lane; other < p.parts; other += LANES) {
        let one = moments(row * p.parts + other, 0u);
        sum += one.x / f32(p.length) * one.y;
    }
    let mean = sum_across(sum, thread, subgroup_size);
    var squares = 0.0;
    for (var other = lane; other < p.parts; other += LANES) {
        let one = moments(row * p.parts + other, 0u);
        squares += one.z + one.x * (one.y - mean) * (one.y - mean);
    }
    let scale = inverseSqrt(sum_across(squares, thread, subgroup_size) / f32(p.length) + p.epsilon);
    for (var col = first; col < end; col += 4u * LANES) {
        finish(row, col, (x_from(from_row, col) - mean) * scale);
    }
#else
    var sum = 0.0;
    for (var col = first; col < end; col += 4u * LANES) {
        sum += sum_before(end, x_from(from_row, col), col);
    }
    let count = f32(end - start);
    let mean = sum_across(sum, thread, subgroup_size) / max(count, 1.0);
    var squares = 0.0;
    for (var col = first; col < end; col += 4u * LANES) {
        let deviation = x_from(from_row, col) - mean;
        squares += sum_before(end, deviation * deviation, col);
    }
    squares = sum_across(squares, thread, subgroup_size);
    if (lane == 0u) {
        finish(row * p.parts + part, 0u, F(count, mean, squares, 0.0));
    }
#end
}
