// The right matrix of a product, in any format. A weight is (level - zero point) * scale, and each group
// of rows has its own two. A scale that a whole column shares is applied apart, perhaps to the sum.

struct Group {
#if IS_GROUPED
    scales: scales_Bits,
#else
    nothing: u32,
#end
#if HAS_ZERO_POINTS
    zero_points: zero_points_Bits,
#end
}

// Which of the right matrices a batch takes.
fn matrix_of(batch: u32) -> u32 {
#if HAS_EXPERTS
    let expert = u32(experts(0u, batch).x);
    if (expert >= p.matrices) {
        status[0] = p.bad_index;
    }
    return min(expert, p.matrices - 1u);
#else
    return batch;
#end
}

// `row` counts words if IS_PACKED.
fn fetch_levels(matrix: u32, row: u32, col: u32) -> right_Bits { return right_fetch(right_start(matrix * p.right_rows + row), col); }

fn fetch_group(matrix: u32, row: u32, col: u32) -> Group {
    var group = Group();
#if IS_GROUPED
    let at = matrix * p.groups + row / p.group_size;
    group.scales = scales_fetch(scales_start(at), col);
#end
#if HAS_ZERO_POINTS
    group.zero_points = zero_points_fetch(zero_points_start(at), col);
#end
    return group;
}

fn less_zero_points(levels: Value, group: Group) -> Value {
#if HAS_ZERO_POINTS
    return levels - F(zero_points_decode(group.zero_points));
#else
    return levels;
#end
}

fn scaled_by(group: Group, x: Value) -> Value {
#if IS_GROUPED
    return x * scales_decode(group.scales);
#else
    return x;
#end
}

fn scaled_by_column(matrix: u32, col: u32, x: Value) -> Value {
#if SCALES_COLUMNS
    return x * scales(matrix, col);
#else
    return x;
#end
}
