// Quads of 16-bit floats, as two words.
//
// Halves keep the range of float32 in one of two ways. In a temporary, a quad that is too large or too
// small for them is spilled: it is stored once more, as bfloats, in the second half of the storage. Its
// halves show that. A cache has no such room, so there the quad is escaped: a signalling NaN holds one
// exponent, and the other 48 bits hold four integers.

const OVERFLOWED = 0x7c007c00u;
const LARGEST_HALF = 0x1.ffcp15f;
const LEAST_HALF = 0x1p-24f;
const LEAST_UNSPILLED = 0x1p-16f; // below which bfloats have more digits

fn from_halves(pairs: vec2<u32>) -> F { return F(unpack2x16float(pairs.x), unpack2x16float(pairs.y)); }
fn from_bfloats(pairs: vec2<u32>) -> F { return bitcast<F>((pairs.xxyy << U(16u, 0u, 16u, 0u)) & U(0xffff0000u)); }

// The largest floats are cut, so that they stay finite.
fn as_bfloats(x: F) -> vec2<u32> {
    let rounded = to_bfloat_f(x);
    let bits = bitcast<U>(select(select(x, rounded, is_finite(rounded)), F(not_a_number()), is_nan(x))) >> U(16u);
    return bits.xz | (bits.yw << vec2(16u));
}

fn largest_of(x: F) -> f32 { return max(max(x.x, x.y), max(x.z, x.w)); }
fn as_halves(x: F) -> vec2<u32> { return vec2(pack2x16float(x.xy), pack2x16float(x.zw)); }

fn is_spilled(pairs: vec2<u32>) -> bool {
    let bits = (pairs.x | pairs.y) & 0x7fff7fffu;
    return (pairs.x == OVERFLOWED) | ((bits != 0u) & ((bits & 0x7f007f00u) == 0u));
}

const ESCAPE = 0x7c00u;
const ESCAPED_DIGITS = 10u; // below the peak's first

fn as_escaped(x: F) -> vec2<u32> {
    let peak = largest_of(abs(x));
    let exponent = max(bitcast<u32>(peak) >> 23u, ESCAPED_DIGITS + 1u);
    let units = x * bitcast<f32>((254u + ESCAPED_DIGITS - exponent) << 23u);
    let integers = U(clamp(I(round(units)), I(-2047), I(2047)));
    let nibbles = (integers & U(0xfu)) << (16u + 4u * COMPONENTS);
    let bytes = ((integers >> U(4u)) & U(0xffu)) << (8u * COMPONENTS);
    let escaped = vec2(ESCAPE + exponent + dot(nibbles, U(1u)), dot(bytes, U(1u)));
    let is_outside = (peak > LARGEST_HALF) | ((peak < 2.0 * LEAST_UNSPILLED) & (peak > 0.0));
    let halves = as_halves(select(to_half_f(x), F(not_a_number()), is_nan(x)));
    return select(halves, escaped, is_outside & all(is_finite(x)));
}

// With no branch, which would make each load wait for the last.
fn from_escaped(pairs: vec2<u32>) -> F {
    let exponent = (pairs.x & 0xffffu) - ESCAPE;
    let bytes = bitcast<I>((U(pairs.y) << (24u - 8u * COMPONENTS)) & U(0xff000000u)) >> U(20u);
    let integers = bytes | I((U(pairs.x) >> (16u + 4u * COMPONENTS)) & U(0xfu));
    let unit = bitcast<f32>(((exponent - ESCAPED_DIGITS) & 0xffu) << 23u);
    return select(from_halves(pairs), F(integers) * unit, exponent - 1u < 0xffu);
}
