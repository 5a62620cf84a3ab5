// Elementwise operations with PyTorch's meaning, on four components. Bools are the integers 0 and 1.

alias F = vec4<f32>;
alias I = vec4<i32>;
alias U = vec4<u32>;
alias Bools = vec4<bool>;

fn plus(a: f32, b: f32) -> f32 { return a + b; }

// Compilers may assume that floats are finite, so these go by the bits. And no kernel starts from an
// infinity, or marks with one.
const LOWEST = -0x1.fffffep127f;
fn float_bits(bits: u32) -> f32 { return bitcast<f32>(bits); }
fn infinity() -> f32 { return float_bits(0x7f800000u); }
fn not_a_number() -> f32 { return float_bits(0x7fc00000u); }
fn magnitude_bits(x: F) -> U { return bitcast<U>(x) & U(0x7fffffffu); }
fn is_nan(x: F) -> Bools { return magnitude_bits(x) > U(0x7f800000u); }
fn is_infinite(x: F) -> Bools { return magnitude_bits(x) == U(0x7f800000u); }
fn is_minus_infinity(x: F) -> Bools { return bitcast<U>(x) == U(0xff800000u); }
fn is_finite(x: F) -> Bools { return magnitude_bits(x) < U(0x7f800000u); }
fn is_negative(x: F) -> Bools { return bitcast<I>(x) < I(0); }
fn with_sign_of(x: F, signed: F) -> F {
    return bitcast<F>(magnitude_bits(x) | (bitcast<U>(signed) & U(0x80000000u)));
}

// Arithmetic may take a subnormal number for 0. This gives x * 2^32, whether it does or not.
fn is_subnormal(x: F) -> Bools { return magnitude_bits(x) < U(0x00800000u); }
fn enlarged(x: F) -> F { return select(x * 0x1p32f, with_sign_of(F(magnitude_bits(x)) * 0x1p-117f, x), is_subnormal(x)); }

#include either_type t=f T=F
#include either_type t=i T=I

fn is_nan_f(x: F) -> I { return I(is_nan(x)); }
fn is_nan_i(x: I) -> I { return I(0); }
fn is_inf_f(x: F) -> I { return I(is_infinite(x)); }
fn is_inf_i(x: I) -> I { return I(0); }
fn is_zero_f(x: F) -> I { return I(magnitude_bits(x) == U(0u)); }
fn is_zero_i(x: I) -> I { return I(x == I(0)); }

fn maximum_f(a: F, b: F) -> F { return select(b, a, (a > b) | is_nan(a)); }
fn minimum_f(a: F, b: F) -> F { return select(b, a, (a < b) | is_nan(a)); }
fn maximum_i(a: I, b: I) -> I { return max(a, b); }
fn minimum_i(a: I, b: I) -> I { return min(a, b); }
fn relu_f(x: F) -> F { return select(x, F(0.0), bitcast<I>(x) <= I(-0x800000)); } // from -0 to -inf
fn relu_i(x: I) -> I { return max(x, I(0)); }

fn floor_f(x: F) -> F { return floor(x); }
fn ceil_f(x: F) -> F { return ceil(x); }
fn round_f(x: F) -> F { return round(x); }
fn trunc_f(x: F) -> F { return trunc(x); }
fn floor_i(x: I) -> I { return x; }
fn ceil_i(x: I) -> I { return x; }
fn round_i(x: I) -> I { return x; }
fn trunc_i(x: I) -> I { return x; }

fn fma_f(a: F, b: F, c: F) -> F { return fma(a, b, c); }

// GPUs multiply by a reciprocal, which can leave 49 / 49 below 1. One more step fixes that, unless
// the compiler cancels it, so a whole quotient is tried as well.
fn moderate_quotient(a: F, b: F) -> F {
    let rough = a / b;
    let refined = rough + fma(-rough, b, a) / b;
    let best = select(rough, refined, is_finite(refined) & (rough != F(0.0)));
    let whole = round(rough);
    return select(best, whole, (whole != F(0.0)) & (magnitude_bits(fma(-whole, b, a)) == U(0u)));
}

// A huge divisor's reciprocal, and a tiny one's residual, would be flushed to zero.
const TINY = 0x1p-64f;
fn div_f(a: F, b: F) -> F {
    let is_tiny = abs(b) < F(TINY);
    let scale = select(F(1.0), F(0x1p-32f), abs(b) > F(0x1p64f));
    return moderate_quotient(select(a * scale, enlarged(a), is_tiny), select(b * scale, enlarged(b), is_tiny));
}

// The magnitude of a finite x is significand * 2^(exponent - 150).
fn exponent(x: F) -> U { return max(magnitude_bits(x) >> U(23u), U(1u)); }
fn significand(x: F) -> U { return magnitude_bits(x) - ((exponent(x) - 1u) << U(23u)); }

fn from_parts(digits: U, power: U) -> F {
    let shift = min(countLeadingZeros(digits) - 8u, power - 1u);
    return bitcast<F>(select((digits << shift) + ((power - 1u - shift) << U(23u)), U(0u), digits == U(0u)));
}

// Long division of the significands, a byte at a time, which is exact for any quotient.
fn fmod_f(a: F, b: F) -> F {
    let is_defined = is_finite(a) & !is_nan(b) & (magnitude_bits(b) != U(0u));
    let divides = is_defined & (magnitude_bits(a) >= magnitude_bits(b));
    let divisor = max(significand(b), U(1u));
    var bits = select(U(0u), exponent(a) - exponent(b), divides);
    var rest = significand(a);
    loop {
        let taken = min(bits, U(8u));
        rest = (rest << taken) % divisor;
        bits -= taken;
        if (all(bits == U(0u))) {
            break;
        }
    }
    let value = select(a, with_sign_of(from_parts(rest, exponent(b)), a), divides);
    return select(F(not_a_number()), value, is_defined);
}

// A tiny divisor's remainder would be flushed to zero, unless it is enlarged.
fn div_floor_f(a: F, b: F) -> F {
    let rest = fmod_f(a, b);
    let multiples = select(div_f(a - rest, b), div_f(enlarged(a) - enlarged(rest), enlarged(b)), abs(b) < F(TINY));
    let plain = div_f(a, b);
    let is_unbounded = (magnitude_bits(b) == U(0u)) | (is_finite(a) & is_infinite(plain));
    return select(round(multiples) - F(opposes_f(rest, b)), plain, is_unbounded);
}

fn div_trunc_f(a: F, b: F) -> F { return trunc(div_f(a, b)); }
fn div_trunc_i(a: I, b: I) -> I { return a / b; }
fn fmod_i(a: I, b: I) -> I { return a - b * (a / b); }
fn div_floor_i(a: I, b: I) -> I { return a / b - I((fmod_i(a, b) != I(0)) & ((a ^ b) < I(0))); }

fn and_i(a: I, b: I) -> I { return a & b; }
fn or_i(a: I, b: I) -> I { return a | b; }
fn xor_i(a: I, b: I) -> I { return a ^ b; }
fn shift_left_i(a: I, b: I) -> I { return select(a << U(b), I(0), U(b) > U(31u)); }
fn shift_right_i(a: I, b: I) -> I { return a >> min(U(b), U(31u)); }
fn wrap_signed_i(x: I, bits: I) -> I { return (x << U(32 - bits)) >> U(32 - bits); }

// The first fault that this thread has met, for map.wgsl to report.
var<private> fault: i32;

fn fail_with_i(x: I, words: I) -> I {
    fault = select(fault, max(max(words.x, words.y), max(words.z, words.w)), fault == 0);
    return x;
}

// The power of two at or below a magnitude, within those that have a normal reciprocal.
fn binade_f(x: F) -> F { return bitcast<F>(clamp(bitcast<U>(x) & U(0x7f800000u), U(0x00800000u), U(0x7e800000u))); }

fn narrow_f(x: F) -> F { return x; }
fn narrow_i(x: I) -> I { return x; }
fn copysign_f(x: F, signed: F) -> F { return with_sign_of(x, signed); }
fn signbit_f(x: F) -> I { return I(is_negative(x)); }
fn signbit_i(x: I) -> I { return I(x < I(0)); }
fn to_integer_f(x: F) -> I { return I(x); }
fn to_float_i(x: I) -> F { return F(x); }

// To the nearest, ties to even.
fn drop_low_bits(x: F, count: u32) -> F {
    let bits = bitcast<U>(x);
    let rounded = bits + U((1u << (count - 1u)) - 1u) + ((bits >> U(count)) & U(1u));
    return select(bitcast<F>((rounded >> U(count)) << U(count)), x, is_nan(x));
}

fn to_bfloat_f(x: F) -> F { return drop_low_bits(x, 16u); }

fn to_half_f(x: F) -> F {
    let rounded = select(drop_low_bits(x, 13u), round(x * 0x1p24f) * 0x1p-24f, abs(x) < F(0x1p-14f));
    return select(rounded, with_sign_of(F(infinity()), x), abs(x) >= F(65520.0));
}
