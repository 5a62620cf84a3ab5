// Transcendental functions. WGSL promises little of its own outside a narrow range, and drivers
// differ there, so most of these rest only on exp, log and square roots.

const PI = 3.14159265358979;
const LN_2 = 0.693147180559945;

fn as_normal(x: F) -> F { return select(x, enlarged(x), is_subnormal(x)); }

fn reciprocal_f(x: F) -> F { return div_f(F(1.0), x); }
fn sqrt_f(x: F) -> F { return sqrt(as_normal(x)) * select(F(1.0), F(0x1p-16f), is_subnormal(x)); }
fn rsqrt_f(x: F) -> F { return inverseSqrt(as_normal(x)) * select(F(1.0), F(0x1p16f), is_subnormal(x)); }
fn exp_f(x: F) -> F { return exp(x); }

// A GPU's logarithm has an absolute error, which near 1 is most of the result.
fn log2_f(x: F) -> F {
    let far = log2(as_normal(x)) - select(F(0.0), F(32.0), is_subnormal(x));
    return select(far, log1p_f(x - 1.0) / LN_2, abs(x - 1.0) < F(0.25));
}

fn log_f(x: F) -> F { return log2_f(x) * LN_2; }
fn log10_f(x: F) -> F { return log2_f(x) * 0.301029995663981; }

fn expm1_f(x: F) -> F {
    let series = x * (1.0 + x / 2.0 * (1.0 + x / 3.0 * (1.0 + x / 4.0 * (1.0 + x / 5.0 * (1.0 + x / 6.0)))));
    return select(exp(x) - 1.0, series, abs(x) < F(0.25));
}

fn log1p_f(x: F) -> F {
    let z = x / (2.0 + x);
    let s = z * z;
    let series = 2.0 * z * (1.0 + s * (1.0 / 3.0 + s * (1.0 / 5.0 + s / 7.0)));
    return select(log(1.0 + x), series, abs(x) < F(0.25));
}

fn whole_power(base: F, count: U) -> F {
    var power = F(1.0);
    var square = base;
    for (var rest = count; any(rest != U(0u)); rest >>= U(1u)) {
        power = select(power, power * square, (rest & U(1u)) != U(0u));
        square *= square;
    }
    return power;
}

// WGSL's pow is undefined for a negative base, and is not exact for small whole exponents.
fn pow_f(a: F, b: F) -> F {
    let is_whole = b == floor(b);
    let is_odd = is_whole & (floor(b * 0.5) * 2.0 != b);
    var magnitude = select(exp2(b * log2_f(abs(a))), F(infinity()), (magnitude_bits(a) == U(0u)) & is_negative(b));
    magnitude = select(magnitude, F(not_a_number()), is_nan(b));
    magnitude = select(magnitude, F(1.0), magnitude_bits(a) == magnitude_bits(F(1.0)));
    var general = select(magnitude, -magnitude, is_odd & is_negative(a));
    general = select(general, F(not_a_number()), (a < F(0.0)) & is_finite(a) & !is_whole);

    let is_small = is_whole & (abs(b) <= F(64.0));
    let product = whole_power(a, select(U(0u), U(abs(b)), is_small));
    let has_vanished = is_subnormal(product) & (b < F(0.0));
    return select(general, select(product, reciprocal_f(product), b < F(0.0)), is_small & !has_vanished);
}

fn pow_i(a: I, b: I) -> I {
    var power = I(1);
    var square = a;
    for (var rest = U(abs(b)); any(rest != U(0u)); rest >>= U(1u)) {
        power = select(power, power * square, (rest & U(1u)) != U(0u));
        square *= square;
    }
    return select(power, I(0), (b < I(0)) & (abs(a) != I(1)));
}

#include sine

fn atan2_f(y: F, x: F) -> F {
    let low = min(abs(x), abs(y));
    let high = max(abs(x), abs(y));
    let ratio = select(div_f(low, high), F(low != F(0.0)), low == high);
    let is_steep = ratio > F(0.41421356);
    let z = select(ratio, (ratio - 1.0) / (ratio + 1.0), is_steep);
    let s = z * z;
    let tail = 1.0 / 9.0 - s * (1.0 / 11.0 - s * (1.0 / 13.0 - s / 15.0));
    var angle = z * (1.0 - s * (1.0 / 3.0 - s * (1.0 / 5.0 - s * (1.0 / 7.0 - s * tail))));
    angle = select(angle, angle + PI / 4.0, is_steep);
    angle = select(angle, PI / 2.0 - angle, abs(y) > abs(x));
    angle = select(angle, PI - angle, is_negative(x));
    return select(with_sign_of(angle, y), F(not_a_number()), is_nan(x) | is_nan(y));
}

fn atan_f(x: F) -> F { return atan2_f(x, F(1.0)); }
fn asin_f(x: F) -> F { return atan2_f(x, sqrt((1.0 - x) * (1.0 + x))); }
fn acos_f(x: F) -> F { return atan2_f(sqrt((1.0 - x) * (1.0 + x)), x); }

// Half of exp(|x|), which can be finite when the whole is not.
fn half_exp(x: F) -> F { return select(0.5 * exp(abs(x)), exp(abs(x) - 1.0) * 1.359140914229523, abs(x) > F(88.0)); }
fn sinh_f(x: F) -> F { return select(0.5 * (expm1_f(x) - expm1_f(-x)), with_sign_of(half_exp(x), x), abs(x) > F(88.0)); }
fn cosh_f(x: F) -> F { return half_exp(x) + 0.5 * exp(-abs(x)); }

fn tanh_f(x: F) -> F {
    let grown = expm1_f(2.0 * min(abs(x), F(10.0)));
    let value = select(grown / (grown + 2.0), F(1.0), abs(x) > F(9.1));
    return select(with_sign_of(value, x), x, is_nan(x));
}

fn asinh_f(x: F) -> F {
    let a = abs(x);
    let near = log1p_f(a + a * a / (1.0 + sqrt(1.0 + a * a)));
    return with_sign_of(select(near, log(a) + LN_2, a > F(1e9)), x);
}

fn acosh_f(x: F) -> F {
    let near = log1p_f(x - 1.0 + sqrt(x - 1.0) * sqrt(x + 1.0));
    return select(near, log(x) + LN_2, x > F(1e9));
}

fn atanh_f(x: F) -> F { return 0.5 * (log1p_f(x) - log1p_f(-x)); }

// For x >= 0, within 1.5e-7: formula 7.1.26 of Abramowitz and Stegun.
fn complementary_erf(x: F) -> F {
    let t = 1.0 / (1.0 + 0.3275911 * x);
    let sum = 0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429)));
    let near = min(x, F(16.0)); // past which the result is 0 already, and a square can overflow
    return t * sum * exp(-near * near);
}

fn erf_f(x: F) -> F {
    let s = x * x;
    let series = 1.128379167095513 * x * (1.0 - s * (1.0 / 3.0 - s * (1.0 / 10.0 - s / 42.0)));
    return select(with_sign_of(1.0 - complementary_erf(abs(x)), x), series, abs(x) < F(0.25));
}

fn sigmoid_f(x: F) -> F {
    let small = exp(-abs(x));
    return select(F(1.0), small, x < F(0.0)) / (1.0 + small);
}
fn silu_f(x: F) -> F { return x * sigmoid_f(x); }

fn gelu_f(x: F) -> F {
    let tail = 0.5 * complementary_erf(abs(x) * 0.707106781186548);
    return x * select(1.0 - tail, tail, x < F(0.0));
}

fn gelu_tanh_f(x: F) -> F {
    let near = clamp(x, F(-16.0), F(16.0)); // lest its cube overflow
    return x * sigmoid_f(1.595769121605731 * near * (1.0 + 0.044715 * near * near));
}

fn hardswish_f(x: F) -> F { return x * clamp(x + 3.0, F(0.0), F(6.0)) * (1.0 / 6.0); }
