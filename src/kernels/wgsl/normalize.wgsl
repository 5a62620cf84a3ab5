// LANES threads share each row: they find its statistics, then write it.

#include across name=sum_across type=f32 combine=plus

fn inside(value: F, col: u32, otherwise: f32) -> F {
    return select(F(otherwise), value, col + COMPONENTS < U(p.length));
}

#if IS_SOFTMAX
#include across name=max_across type=f32 combine=max

// What is taken off every element of the row.
fn center_of(row: u32, first: u32, thread: u32, subgroup_size: u32) -> f32 {
    var peak = F(LOWEST);
    for (var col = first; col < p.length; col += 4u * LANES) {
        peak = max(peak, inside(x(row, col), col, LOWEST));
    }
    return max_across(max(max(peak.x, peak.y), max(peak.z, peak.w)), thread, subgroup_size);
}

fn term(centered: F) -> F { return exp(centered); }
#else
fn center_of(row: u32, first: u32, thread: u32, subgroup_size: u32) -> f32 {
#if mode == rms
    return 0.0;
#else
    var sum = F();
    for (var col = first; col < p.length; col += 4u * LANES) {
        sum += inside(x(row, col), col, 0.0);
    }
    return sum_across(dot(sum, F(1.0)), thread, subgroup_size) / f32(p.length);
#end
}

fn term(centered: F) -> F { return centered * centered; }
#end

fn normalized(centered: F, total: f32) -> F {
#if mode == log_softmax
    return centered - log_f(F(total));
#elif mode == safe_softmax
    return exp(centered) / select(total, 1.0, total == 0.0);
#elif mode == softmax
    return exp(centered) / total;
#else
    return centered * inverseSqrt(total / f32(p.length) + p.epsilon);
#end
}

fn run(group: u32, thread: u32, subgroup_size: u32) {
    let slot = group * (THREADS / LANES) + thread / LANES;
    let row = min(slot, p.rows - 1u);
    let first = 4u * (thread % LANES);

    let center = center_of(row, first, thread, subgroup_size);
    var sum = F();
    for (var col = first; col < p.length; col += 4u * LANES) {
        sum += inside(term(x(row, col) - center), col, 0.0);
    }
    let total = sum_across(dot(sum, F(1.0)), thread, subgroup_size);

    for (var col = first; col < p.length && slot < p.rows; col += 4u * LANES) {
        finish(row, col, normalized(x(row, col) - center, total));
    }
}
