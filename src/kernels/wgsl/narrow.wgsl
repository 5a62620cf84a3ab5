// Quads of 16-bit floats, as two words.
//
// A temporary in halves keeps the range of float32. A quad that is too large or too small for them is
// spilled: it is stored once more, as bfloats, in the second half of the storage. Its halves show that.

const OVERFLOWED = 0x7c007c00u;
const LARGEST_HALF = 0x1.ffcp15f;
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
