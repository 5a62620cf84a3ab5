// The functions that few models use. They rest on series, recurrences and integrals, and so need no tables.
// Those with an order take it first, as 0 or 1.

const EULER = 0.577215664901533;
const ROOT_OF_PI = 1.772453850905516;

fn ln(x: f32) -> f32 { return log_f(F(x)).x; }
fn sine(x: f32) -> f32 { return sin_f(F(x)).x; }
fn cosine(x: f32) -> f32 { return cos_f(F(x)).x; }
fn is_a_number(x: f32) -> bool { return !is_nan(F(x)).x; }
fn is_bounded(x: f32) -> bool { return is_finite(F(x)).x; }

fn nextafter_f(a: F, b: F) -> F {
    let moved = bitcast<F>(bitcast<I>(a) + select(I(-1), I(1), (as_rank(a) < as_rank(b)) != is_negative(a)));
    let away = select(moved, with_sign_of(bitcast<F>(U(1u)), b), magnitude_bits(a) == U(0u));
    return select(select(away, b, as_rank(a) == as_rank(b)), F(not_a_number()), is_nan(a) | is_nan(b));
}

fn as_rank(x: F) -> I { return select(I(magnitude_bits(x)), -I(magnitude_bits(x)), is_negative(x)); }

fn exponent_f(x: F) -> I {
    return select(I(), I(exponent(x)) - 118 - I(countLeadingZeros(significand(x))), is_finite(x) & (magnitude_bits(x) != U(0u)));
}

fn mantissa_f(x: F) -> F {
    let digits = significand(x) << (countLeadingZeros(significand(x)) - 8u);
    return select(x, with_sign_of(bitcast<F>(digits + (125u << 23u)), x), is_finite(x) & (digits != U(0u)));
}

fn gcd_i(a: I, b: I) -> I {
    var larger = U(abs(a));
    for (var smaller = U(abs(b)); any(smaller != U());) {
        let rest = larger % max(smaller, U(1u));
        larger = select(smaller, larger, smaller == U());
        smaller = rest;
    }
    return I(larger);
}

fn logaddexp_f(a: F, b: F) -> F {
    return maximum_f(a, b) + select(F(), log1p_f(exp(-abs(a - b))), is_finite(a) & is_finite(b));
}

// Gamma functions

// What Stirling's formula lacks, from 6 on.
fn stirling_rest(x: f32) -> f32 {
    let s = 1.0 / (x * x);
    return (1.0 / 12.0 - s * (1.0 / 360.0 - s / 1260.0)) / x;
}

fn lgamma_of(x: f32) -> f32 {
    var z = select(x, 1.0 - x, x < 0.0);
    var product = 1.0;
    for (var i = 0; i < 6 && z < 6.0; i++) {
        product *= z;
        z += 1.0;
    }
    var value = (z - 0.5) * (ln(z) - 1.0) + 0.418938533204673 + stirling_rest(z) - ln(product);
    value = select(value, 0.0, x == 1.0 || x == 2.0);
    value = select(value, ln(PI) - ln(abs(sine(PI * (x - round(x))))) - value, x < 0.0);
    return select(select(value, infinity(), !is_bounded(x) || (x <= 0.0 && x == round(x))), x, !is_a_number(x));
}

fn digamma_of(x: f32) -> f32 {
    var z = select(x, 1.0 - x, x < 0.0);
    var sum = 0.0;
    for (var i = 0; i < 6 && z < 6.0; i++) {
        sum += 1.0 / z;
        z += 1.0;
    }
    let s = 1.0 / (z * z);
    let value = ln(z) - 0.5 / z - s * (1.0 / 12.0 - s * (1.0 / 120.0 - s / 252.0)) - sum;
    let angle = PI * (x - round(x));
    let reflected = select(value - PI * cosine(angle) / sine(angle), not_a_number(), x == round(x));
    return select(select(value, reflected, x < 0.0), with_sign_of(F(infinity()), F(-x)).x, x == 0.0);
}

// Hurwitz's, by the formula of Euler and Maclaurin. Terms that come from far below 0 count as an integral.
fn zeta_of(s: f32, q: f32) -> f32 {
    let skipped = max(floor(-q) - 1000.0, 0.0);
    var z = q + skipped;
    var sum = select(0.0, (pow_f(F(z - 0.5), F(1.0 - s)).x - pow_f(F(q - 0.5), F(1.0 - s)).x) / (1.0 - s), skipped > 0.0);
    for (var i = 0; i < 1020 && (i < 9 || z < 9.0); i++) {
        sum += pow_f(F(z), F(-s)).x;
        z += 1.0;
    }
    let t = 1.0 / (z * z);
    let tail = 1.0 - (s + 1.0) * (s + 2.0) * t / 60.0 * (1.0 - (s + 3.0) * (s + 4.0) * t / 42.0 * (1.0 - (s + 5.0) * (s + 6.0) * t / 40.0));
    let last = pow_f(F(z), F(-s)).x;
    sum += select(last * (z / (s - 1.0) + 0.5 + s / z / 12.0 * tail), 0.0, last == 0.0);
    sum = select(sum, select(not_a_number(), infinity(), q == floor(q)), q <= 0.0 && (q == floor(q) || s != floor(s)));
    return select(select(sum, not_a_number(), s < 1.0), infinity(), s == 1.0);
}

// x^a * exp(-x) / gamma(a), with its large terms cancelled beforehand.
fn gamma_weight(a: f32, x: f32) -> f32 {
    if (a < 6.0) {
        return exp(a * ln(x) - x - lgamma_of(a));
    }
    let d = (x - a) / a;
    let z = d / (2.0 + d);
    let s = z * z;
    let near = 2.0 * z * s * (1.0 / 3.0 + s * (1.0 / 5.0 + s * (1.0 / 7.0 + s / 9.0))) - d * z;
    return exp(a * select(ln(x / a) - d, near, abs(d) < 0.4) - stirling_rest(a)) * sqrt(a / (2.0 * PI));
}

// The lower and the upper incomplete gamma functions, regularized.
fn gamma_shares(a: f32, x: f32) -> vec2<f32> {
    if (!is_a_number(a) || !is_a_number(x) || a < 0.0 || x < 0.0 || (a == 0.0 && x == 0.0) || (!is_bounded(a) && !is_bounded(x))) {
        return vec2(not_a_number());
    }
    if (a == 0.0 || x == 0.0 || !is_bounded(a) || !is_bounded(x)) {
        return select(vec2(0.0, 1.0), vec2(1.0, 0.0), a == 0.0 || !is_bounded(x));
    }
    if (a > 1e4) { // Wilson and Hilferty's approximation is then as good as a sum.
        let excess = max((x - a) / a, -0.5); // a quotient of -1 can come out below that
        let z = (expm1_f(log1p_f(F(excess)) / 3.0).x + 1.0 / (9.0 * a)) * sqrt(4.5 * a);
        return 0.5 * vec2(erfc_of(-z), erfc_of(z));
    }
    let terms = 40.0 + ceil(6.0 * sqrt(a));
    var sum = 0.0;
    for (var k = terms; k > 0.0; k -= 1.0) {
        sum = select(k * (a - k) / (x - a + 2.0 * k + 1.0 + sum), (1.0 + sum) * x / (a + k), x < a + 1.0);
    }
    let share = gamma_weight(a, x) * select(1.0 / (x - a + 1.0 + sum), (1.0 + sum) / a, x < a + 1.0);
    let shares = vec2(min(share, 1.0), max(1.0 - share, 0.0));
    return select(shares.yx, shares, x < a + 1.0);
}

fn igamma_of(a: f32, x: f32) -> f32 { return gamma_shares(a, x).x; }
fn igammac_of(a: f32, x: f32) -> f32 { return gamma_shares(a, x).y; }

// Error functions

// erf(x) * exp(x^2), up to 1.
fn grown_erf(x: f32) -> f32 {
    var sum = 1.0;
    for (var k = 25.0; k > 1.0; k -= 2.0) {
        sum = 1.0 + 2.0 * x * x * sum / k;
    }
    return 2.0 / ROOT_OF_PI * x * sum;
}

// Of x >= 0, by Laplace's continued fraction.
fn scaled_tail(x: f32) -> f32 {
    var rest = x;
    for (var k = 24.0; k > 0.0; k -= 0.5) {
        rest = x + k / rest;
    }
    return select(1.0 / ROOT_OF_PI / rest, exp(x * x) - grown_erf(x), x < 1.0);
}

fn erfcx_of(x: f32) -> f32 { return select(scaled_tail(abs(x)), 2.0 * exp(x * x) - scaled_tail(abs(x)), x < 0.0); }

fn erfc_of(x: f32) -> f32 {
    let tail = exp(-x * x) * scaled_tail(abs(x));
    return select(tail, 2.0 - tail, x < 0.0);
}

// The x >= 0 with erf(x) = y and erfc(x) = tail, by Newton's method on whichever is the smaller.
fn inverse_error(y: f32, tail: f32) -> f32 {
    let log_tail = ln(tail);
    var x = select(sqrt(-log_tail), y, y < 0.5);
    for (var i = 0; i < 4; i++) {
        let scaled = scaled_tail(x);
        x += ROOT_OF_PI / 2.0 * select((ln(scaled) - x * x - log_tail) * scaled, y * exp(x * x) - grown_erf(x), y < 0.5);
    }
    return select(select(x, infinity(), tail == 0.0), not_a_number(), tail < 0.0 || !is_a_number(tail));
}

fn erfinv_of(y: f32) -> f32 { return with_sign_of(F(inverse_error(abs(y), 1.0 - abs(y))), F(y)).x; }

fn ndtri_of(chance: f32) -> f32 {
    let x = inverse_error(abs(2.0 * chance - 1.0), 2.0 * min(chance, 1.0 - chance));
    return select(sqrt(2.0) * select(x, -x, chance < 0.5), chance, !is_a_number(chance));
}

// Bessel functions

// The terms of Hankel's expansion for large x, summed by their place modulo 4.
fn hankel_sums(order: f32, x: f32) -> F {
    var sums = F();
    var term = 1.0;
    for (var k = 0; k < 10; k++) {
        sums += select(F(), F(term), I(k % 4) == I(COMPONENTS));
        term *= (4.0 * order * order - f32((2 * k + 1) * (2 * k + 1))) / f32(8 * k + 8) / x;
    }
    return sums;
}

// J and Y for large x, as if their phase were that of order 0.
fn hankel_waves(order: f32, x: f32) -> vec2<f32> {
    let sums = hankel_sums(order, x);
    let turn = vec2(cosine(x) + sine(x), sine(x) - cosine(x));
    return ((sums.x - sums.z) * turn + (sums.y - sums.w) * vec2(-turn.y, turn.x)) / (ROOT_OF_PI * sqrt(x));
}

// J0, Y0, J1 and Y1, of x >= 0: by Miller's recurrence, and Neumann's series.
fn cylinder_functions(x: f32) -> F {
    if (x > 10.0) {
        let first = hankel_waves(1.0, x);
        return F(hankel_waves(0.0, x), first.y, -first.x);
    }
    let step = 2.0 / max(x, 1e-5);
    var even = 1e-20;
    var odd = 0.0;
    var sums = vec3(0.0);
    for (var k = 2.0 + ceil(2.5 * sqrt(x) + 0.6 * x); k > 0.0; k -= 1.0) {
        let lower = 2.0 * k * step * even - odd;
        let weight = select(-1.0, 1.0, k % 2.0 == 0.0) / k;
        sums += vec3(2.0 * even, weight * even, weight * (lower - odd));
        odd = lower;
        even = (2.0 * k - 1.0) * step * odd - even;
    }
    let total = sums.x + even;
    let j = vec2(even, select(odd, even * x / 2.0, x < 1e-5)) / total;
    let growth = ln(x / 2.0) + EULER;
    let y = 2.0 / PI * vec2(growth * j.x - 2.0 * sums.y / total, growth * j.y - j.x / x + sums.z / total);
    let values = select(F(j.x, y.x, j.y, y.y), F(1.0, -infinity(), 0.0, -infinity()), x == 0.0);
    return select(F(not_a_number()), values, is_a_number(x));
}

fn bessel_j_of(order: f32, x: f32) -> f32 {
    let values = cylinder_functions(abs(x));
    return select(values.x, select(values.z, -values.z, x < 0.0), order == 1.0);
}

fn bessel_y_of(order: f32, x: f32) -> f32 {
    let values = cylinder_functions(abs(x));
    return select(select(values.y, values.w, order == 1.0), not_a_number(), x < 0.0);
}

// Times exp(-|x|).
fn scaled_bessel_i_of(order: f32, x: f32) -> f32 {
    var sum = 1.0;
    for (var k = 24.0; k > 0.0; k -= 1.0) {
        sum = 1.0 + sum * x * x / (4.0 * k * (k + order));
    }
    let near = sum * select(1.0, abs(x) / 2.0, order == 1.0) * exp(-abs(x));
    let far = dot(hankel_sums(order, -abs(x)), F(1.0)) * inverseSqrt(abs(x)) / sqrt(2.0 * PI);
    return select(near, far, abs(x) > 10.0) * select(1.0, -1.0, order == 1.0 && x < 0.0);
}

// Times exp(x): the integral of exp(x - x cosh t) times the cosh of order t, on which trapezoids converge fast.
fn scaled_bessel_k_of(order: f32, x: f32) -> f32 {
    if (x > 1e8) { // The steps' squares would vanish, and the first term of Hankel's is enough.
        return sqrt(PI / 2.0) * inverseSqrt(x);
    }
    let step = min(0.3, 0.6 * inverseSqrt(x));
    var sum = 0.5;
    for (var i = 1.0; i < 320.0; i += 1.0) {
        let half_sine = sinh_f(F(0.5 * i * step)).x;
        let fall = 2.0 * x * half_sine * half_sine;
        if (!(fall < 25.0)) {
            break;
        }
        sum += exp(-fall) * cosh_f(F(order * i * step)).x;
    }
    return select(select(sum * step, infinity(), x == 0.0), not_a_number(), x < 0.0 || !is_a_number(x));
}

fn airy_of(x: f32) -> f32 {
    let phase = 2.0 / 3.0 * abs(x) * sqrt(abs(x));
    var sums = vec2(1.0);
    for (var k = 45.0; k > 0.0; k -= 3.0) {
        sums = 1.0 + sums * (x * x * x) / (k * vec2(k - 1.0, k + 1.0));
    }
    var value = 0.355028053887817 * sums.x - 0.258819403792807 * x * sums.y;
    if (x > 1.0) {
        value = sqrt(x / 3.0) / PI * exp(-phase) * scaled_bessel_k_of(1.0 / 3.0, phase);
    } else if (x < -4.0) {
        value = sqrt(-x / 3.0) * hankel_waves(1.0 / 3.0, phase).x;
    }
    return select(not_a_number(), value, is_bounded(x));
}

#include each_component name=lgamma
#include each_component name=digamma
#include each_component name=erfc
#include each_component name=erfcx
#include each_component name=erfinv
#include each_component name=ndtri
#include each_component name=airy
#include each_component name=zeta takes_two=1
#include each_component name=igamma takes_two=1
#include each_component name=igammac takes_two=1
#include each_component name=bessel_j takes_two=1
#include each_component name=bessel_y takes_two=1
#include each_component name=scaled_bessel_i takes_two=1
#include each_component name=scaled_bessel_k takes_two=1
