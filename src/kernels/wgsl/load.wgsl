// Reads four columns, from a multiple of four. Components past the last column hold no meaning.
//
// A kernel can also fetch their bits, from the start of a row, and decode them later, so that its wait for
// memory passes while it works. That way knows nothing of spills, and with octets it takes eight.

#include address

#if access == octets
alias ${name}_Bits = U;
#elif access != vector
alias ${name}_Bits = vec4<${type}>;
#elif bits == 16
alias ${name}_Bits = vec2<u32>;
#elif bits == 8
alias ${name}_Bits = i32;
#else
alias ${name}_Bits = vec4<${type}>;
#end

#if is_bound
#elif is_vector
@group(0) @binding(${binding}) var<storage, read> data${binding}: array<${name}_Bits>;
#elif spills
@group(0) @binding(${binding}) var<storage, read> data${binding}: array<vec2<u32>>;
#elif format == float32
@group(0) @binding(${binding}) var<storage, read> data${binding}: array<f32>;
#elif format != iota
@group(0) @binding(${binding}) var<storage, read> data${binding}: array<i32>;
#end

#if access == octets
fn ${name}_fetch(start: u32, col: u32) -> U { return data${binding}[${name}_along(start, col) >> 3u]; }
fn ${name}_pairs(at: u32) -> vec2<u32> { return select(data${binding}[at / 2u].xy, data${binding}[at / 2u].zw, at % 2u == 1u); }
#elif access == vector
fn ${name}_fetch(start: u32, col: u32) -> ${name}_Bits { return data${binding}[${name}_along(start, col) >> 2u]; }

fn ${name}_decode(bits: ${name}_Bits) -> vec4<${type}> {
#if format == float16
    return from_halves(bits);
#elif format == escaped
    return from_escaped(bits);
#elif format == bfloat16
    return from_bfloats(bits);
#elif format == int8
    return (I(bits) << (24u - 8u * COMPONENTS)) >> U(24u);
#elif format == uint8
    return (I(bits) >> (8u * COMPONENTS)) & I(0xff);
#else
    return bits;
#end
}
#else
fn ${name}_fetch(start: u32, col: u32) -> vec4<${type}> { return ${name}_from(start, col); }
fn ${name}_decode(bits: vec4<${type}>) -> vec4<${type}> { return bits; }
#end

#if spills
#if access != octets
fn ${name}_pairs(at: u32) -> vec2<u32> { return data${binding}[at]; }
#end

fn ${name}_quad(at: u32) -> F {
    let pairs = ${name}_pairs(at);
    if (is_spilled(pairs)) {
        return from_bfloats(${name}_pairs(at + p.${name}_spill));
    }
    return from_halves(pairs);
}
#end

#if is_vector
fn ${name}_from(start: u32, col: u32) -> vec4<${type}> {
#if spills
    return ${name}_quad(${name}_along(start, col) >> 2u);
#elif access == octets
    return from_halves(${name}_pairs(${name}_along(start, col) >> 2u));
#else
    return ${name}_decode(${name}_fetch(start, col));
#end
}
#else
fn ${name}_at(address: u32) -> ${type} {
#if format == iota
    return i32(address);
#elif spills
    return ${name}_quad(address >> 2u)[address & 3u];
#elif format == escaped
    let first = 2u * (address >> 2u);
    return from_escaped(vec2<u32>(vec2(data${binding}[first], data${binding}[first + 1u])))[address & 3u];
#elif format == float16
    return unpack2x16float(u32(data${binding}[address >> 1u]))[address & 1u];
#elif format == bfloat16
    return bitcast<f32>(extractBits(data${binding}[address >> 1u], 16u * (address & 1u), 16u) << 16u);
#elif format == int64
    // What does not fit saturates, and so is still out of range as an index.
    let low = data${binding}[2u * address];
    let high = data${binding}[2u * address + 1u];
    return select((high >> 31u) ^ 0x7fffffff, low, high == (low >> 31u));
#elif format == int16
    return extractBits(data${binding}[address >> 1u], 16u * (address & 1u), 16u);
#elif format == uint16
    return (data${binding}[address >> 1u] >> (16u * (address & 1u))) & 0xffff;
#elif format == int8
    return extractBits(data${binding}[address >> 2u], 8u * (address & 3u), 8u);
#elif format == uint8
    return (data${binding}[address >> 2u] >> (8u * (address & 3u))) & 0xff;
#else
    return data${binding}[address];
#end
}

fn ${name}_from(start: u32, col: u32) -> vec4<${type}> {
#if access == single
    return vec4(${name}_at(${name}_along(start, col)));
#else
    let cols = min(col + COMPONENTS, vec4(p.${name}_last_col));
    return vec4(
#for c 4
        ${name}_at(${name}_along(start, cols[${c}])),
#end
    );
#end
}
#end

fn ${name}(row: u32, col: u32) -> vec4<${type}> { return ${name}_from(${name}_start(row), col); }
