// Writes four columns, from a multiple of four, or as many as there are.

#include address

#if format == float16
@group(0) @binding(${binding}) var<storage, read_write> ${name}_data: array<u32>;
#elif access == vector
@group(0) @binding(${binding}) var<storage, read_write> ${name}_data: array<vec4<${type}>>;
#else
@group(0) @binding(${binding}) var<storage, read_write> ${name}_data: array<${type}>;
#end

fn ${name}(row: u32, col: u32, value: vec4<${type}>) {
#if format == float16
    let rounded = to_half_f(value);
    let is_stored = col + LANE_INDICES <= U(p.${name}_last_col);
    if (any(is_stored & is_finite(value) & is_infinite(rounded))) {
        status[0] = p.beyond_half;
    }
    ${name}_data[${name}_address(row, col) >> 1u] = pack2x16float(rounded.xy);
    if (col + 2u <= p.${name}_last_col) {
        ${name}_data[${name}_address(row, col + 2u) >> 1u] = pack2x16float(rounded.zw);
    }
#elif access == vector
    ${name}_data[${name}_address(row, col) >> 2u] = value;
#elif access == single
    ${name}_data[${name}_address(row, col)] = value.x;
#else
#for lane 4
    if (col + ${lane}u <= p.${name}_last_col) {
        ${name}_data[${name}_address(row, col + ${lane}u)] = value[${lane}];
    }
#end
#end
}
