// Writes four columns, from a multiple of four, or as many as there are. Narrow types are written only
// where each thread has whole words.

#include address

#if is_bound
#elif spills
@group(0) @binding(${binding}) var<storage, read_write> data${binding}: array<vec2<u32>>;
#elif bits != 32
@group(0) @binding(${binding}) var<storage, read_write> data${binding}: array<u32>;
#elif is_vector
@group(0) @binding(${binding}) var<storage, read_write> data${binding}: array<vec4<${type}>>;
#else
@group(0) @binding(${binding}) var<storage, read_write> data${binding}: array<${type}>;
#end

#if access == single
#if bits == 32
fn ${name}_at(address: u32) -> ${type} { return data${binding}[address]; }
fn ${name}_put(address: u32, value: ${type}) { data${binding}[address] = value; }
#end
#end

fn ${name}(row: u32, col: u32, value: vec4<${type}>) {
#if spills
    let at = ${name}_address(row, col) >> 2u;
    let peak = largest_of(abs(value));
    var pairs = as_halves(value);
    if ((peak > LARGEST_HALF) | ((peak < LEAST_UNSPILLED) & (peak > 0.0))) {
        pairs = select(vec2(pairs.x | 1u, pairs.y), vec2(OVERFLOWED), peak > LARGEST_HALF);
        data${binding}[at + p.${name}_spill] = as_bfloats(value);
    }
    data${binding}[at] = pairs;
#elif bits == 16
#if format == escaped
    let pairs = as_escaped(value);
#elif format == float16
    // What is too small must not pass for zero.
    let pairs = as_halves(to_half_f(select(value, sign(value) * LEAST_HALF, abs(value) < F(LEAST_HALF))));
#else
    let pairs = as_bfloats(value);
#end
    data${binding}[${name}_address(row, col) >> 1u] = pairs.x;
    if (col + 2u <= p.${name}_last_col) {
        data${binding}[${name}_address(row, col + 2u) >> 1u] = pairs.y;
    }
#elif bits == 8
    let bytes = (U(value) & U(0xffu)) << (8u * COMPONENTS);
    data${binding}[${name}_address(row, col) >> 2u] = bytes.x | bytes.y | bytes.z | bytes.w;
#elif is_vector
    data${binding}[${name}_address(row, col) >> 2u] = value;
#elif access == single
    data${binding}[${name}_address(row, col)] = value.x;
#else
#for c 4
    if (col + ${c}u <= p.${name}_last_col) {
        data${binding}[${name}_address(row, col + ${c}u)] = value[${c}];
    }
#end
#end
}
