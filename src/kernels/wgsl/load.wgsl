// Reads four columns, from a multiple of four. Lanes past the last column hold no meaning.

#include address

#if access == vector
#if format == float16
@group(0) @binding(${binding}) var<storage, read> ${name}_data: array<vec2<u32>>;

fn ${name}(row: u32, col: u32) -> vec4<f32> {
    let pairs = ${name}_data[${name}_address(row, col) >> 2u];
    return vec4(unpack2x16float(pairs.x), unpack2x16float(pairs.y));
}
#else
@group(0) @binding(${binding}) var<storage, read> ${name}_data: array<vec4<${type}>>;

fn ${name}(row: u32, col: u32) -> vec4<${type}> {
    return ${name}_data[${name}_address(row, col) >> 2u];
}
#end
#else
#if format == float32
@group(0) @binding(${binding}) var<storage, read> ${name}_data: array<f32>;
#elif format != iota
@group(0) @binding(${binding}) var<storage, read> ${name}_data: array<i32>;
#end

fn ${name}_at(address: u32) -> ${type} {
#if format == iota
    return i32(address);
#elif format == float16
    return unpack2x16float(u32(${name}_data[address >> 1u]))[address & 1u];
#elif format == bfloat16
    return bitcast<f32>(extractBits(${name}_data[address >> 1u], 16u * (address & 1u), 16u) << 16u);
#elif format == int16
    return extractBits(${name}_data[address >> 1u], 16u * (address & 1u), 16u);
#elif format == uint16
    return (${name}_data[address >> 1u] >> (16u * (address & 1u))) & 0xffff;
#elif format == int8
    return extractBits(${name}_data[address >> 2u], 8u * (address & 3u), 8u);
#elif format == uint8
    return (${name}_data[address >> 2u] >> (8u * (address & 3u))) & 0xff;
#else
    return ${name}_data[address];
#end
}

fn ${name}(row: u32, col: u32) -> vec4<${type}> {
#if access == single
    return vec4(${name}_at(${name}_address(row, col)));
#else
    let cols = min(col + LANE_INDICES, vec4(p.${name}_last_col));
    return vec4(
#for lane 4
        ${name}_at(${name}_address(row, cols[${lane}])),
#end
    );
#end
}
#end
