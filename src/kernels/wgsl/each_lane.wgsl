// Applies a function of single floats to four lanes. A loop keeps the shader small.

#if takes_two
fn ${name}_f(a: F, b: F) -> F {
#else
fn ${name}_f(a: F) -> F {
#end
    var values = F();
    for (var lane = 0u; lane < 4u; lane++) {
#if takes_two
        values = select(values, F(${name}_of(a[lane], b[lane])), LANE_INDICES == U(lane));
#else
        values = select(values, F(${name}_of(a[lane])), LANE_INDICES == U(lane));
#end
    }
    return values;
}
