// Transcendental functions of one float64. Each brings its argument near 0, and sums a series there.

const HALF_PI_D = W(0x54442d18u, 0x3ff921fbu);
const LN_2_HIGH = W(0xfee00000u, 0x3fe62e42u); // whose product with any exponent is exact
const LN_2_LOW = W(0x35793c76u, 0x3dea39efu);
const LOG2_E = W(0x652b82feu, 0x3ff71547u);
const LOG10_E = W(0x1526e50eu, 0x3fdbcb7bu);
const ROOT_OF_HALF = W(0x667f3bcdu, 0x3fe6a09eu);
const TWO_OVER_ROOT_OF_PI = W(0x50429b6du, 0x3ff20dd7u);
const GELU_CUBE = W(0x6d4801f7u, 0x3fa6e4e2u);

fn twice(x: W) -> W { return scaled_d(x, 1); }
fn squared(x: W) -> W { return mul_d(x, x); }
fn exceeds(x: W, bound: i32) -> bool { return is_smaller(whole_d(bound), x); }

// exp(x) is (1 + rest) * 2^twos.
struct Exponential {
    rest: W,
    twos: i32,
}

fn exponential(x: W) -> Exponential {
    let bounded = select(x, copysign_d(whole_d(800), x), exceeds(x, 800));
    let twos = round_d(mul_d(bounded, LOG2_E));
    let near = sub_d(sub_d(bounded, mul_d(twos, LN_2_HIGH)), mul_d(twos, LN_2_LOW));
    var rest = W();
    for (var k = 14; k > 0; k--) {
        rest = over(mul_d(near, add_d(ONE_D, rest)), k);
    }
    return Exponential(select(rest, x, is_undefined(x)), i32(to_integer_d(twos).x));
}

fn exp_d(x: W) -> W {
    let parts = exponential(x);
    return scaled_d(add_d(ONE_D, parts.rest), parts.twos);
}

fn expm1_d(x: W) -> W {
    let parts = exponential(x);
    return select(sub_d(scaled_d(add_d(ONE_D, parts.rest), parts.twos), ONE_D), parts.rest, parts.twos == 0);
}

// z + z * s / 3 + z * s^2 / 5..., which is atanh(z) for s = z^2, and atan(z) for s = -z^2.
fn odd_series(z: W, s: W) -> W {
    var sum = W();
    for (var k = 25; k > 1; k -= 2) {
        sum = mul_d(s, add_d(over(ONE_D, k), sum));
    }
    return fma_d(z, sum, z);
}

// The logarithm of x is rest + twos * log(2). `lost` is what x lacks of the number that is meant.
struct Logarithm {
    rest: W,
    twos: W,
}

fn logarithm(x: W, lost: W) -> Logarithm {
    var twos = power_of_two(x);
    twos -= i32(is_smaller(scaled_d(x, -twos), ROOT_OF_HALF));
    let near = scaled_d(x, -twos);
    let z = div_d(add_d(sub_d(near, ONE_D), scaled_d(lost, -twos)), add_d(near, ONE_D));
    var rest = select(twice(odd_series(z, squared(z))), x, is_special(x));
    rest = select(select(rest, NAN_D, has_sign(x)), neg_d(INFINITY_D), is_nought(x));
    return Logarithm(rest, whole_d(twos));
}

fn natural(parts: Logarithm) -> W { return fma_d(parts.twos, LN_2_HIGH, fma_d(parts.twos, LN_2_LOW, parts.rest)); }
fn log_d(x: W) -> W { return natural(logarithm(x, W())); }
fn log10_d(x: W) -> W { return mul_d(log_d(x), LOG10_E); }

fn log2_d(x: W) -> W {
    let parts = logarithm(x, W());
    return fma_d(parts.rest, LOG2_E, parts.twos);
}

fn log1p_d(x: W) -> W {
    let sum = add_d(ONE_D, x);
    return natural(logarithm(sum, sub_d(x, sub_d(sum, ONE_D))));
}

// Products give the power's whole part, so that what is exact stays so.
fn pow_d(a: W, b: W) -> W {
    let whole = select(trunc_d(b), W(), exceeds(b, 1024) || is_special(a) || is_nought(a));
    var square = abs_d(a);
    var power = ONE_D;
    for (var rest = to_integer_d(abs_d(whole)).x; rest > 0u; rest /= 2u) {
        power = select(power, mul_d(power, square), rest % 2u == 1u);
        square = squared(square);
    }
    let is_in_range = power.y >= 0x00100000u && !is_special(power);
    let left = select(b, sub_d(b, whole), is_in_range);
    power = select(ONE_D, select(power, reciprocal_d(power), has_sign(b)), is_in_range);
    let is_one = is_nought(left) || (all(abs_d(a) == ONE_D) && (!has_sign(a) || !is_undefined(b)));
    power = mul_d(power, select(exp_d(mul_d(left, log_d(abs_d(a)))), ONE_D, is_one));

    let is_whole = all(trunc_d(b) == b);
    let is_odd = is_whole && any(trunc_d(scaled_d(b, -1)) != scaled_d(b, -1));
    return select(power | select(W(), sign_bit(a), is_odd), NAN_D, is_less_d(a, W()) && !is_special(a) && !is_whole);
}

// So many quarter turns, and a rest of at most an eighth of a turn either way.
struct WideAngle {
    quarters: u32,
    rest: W,
}

// Payne and Hanek's reduction, with the 192 bits of 2 / pi that matter. Bit 64 is the first after the point.
fn wide_angle(x: W) -> WideAngle {
    var words = array<u32, 39>(
        0u, 0u, 0xa2f9836eu, 0x4e441529u, 0xfc2757d1u, 0xf534ddc0u, 0xdb629599u, 0x3c439041u,
        0xfe5163abu, 0xdebbc561u, 0xb7246e3au, 0x424dd2e0u, 0x06492eeau, 0x09d1921cu, 0xfe1deb1cu, 0xb129a73eu,
        0xe88235f5u, 0x2ebb4484u, 0xe99c7026u, 0xb45f7e41u, 0x3991d639u, 0x835339f4u, 0x9c845f8bu, 0xbdf9283bu,
        0x1ff897ffu, 0xde05980fu, 0xef2f118bu, 0x5a0a6d1fu, 0x6d367ecfu, 0x27cb09b7u, 0x4f463f66u, 0x9e5fea2du,
        0x7527bac7u, 0xebe5f17bu, 0x3d0739f7u, 0x8a5292eau, 0x6bfb5fb1u, 0x1f8d5d08u, 0x56033046u);
    let digits = shifted_down(parts_of(x).digits, 10u);
    let first = u32(clamp(parts_of(x).power + 72, 0, 1033));
    var product: array<u32, 6>;
    var carry = W();
    var before = 0u;
    for (var i = 6u; i > 0u; i--) {
        let at = first / 32u + i;
        let word = shifted_up(W(words[at], words[at - 1u]), first % 32u).y;
        let low = add_l(word_product(word, digits.x), W(carry.x, 0u));
        let sum = add_l(word_product(before, digits.y), W(low.x, 0u));
        product[i - 1u] = sum.x;
        carry = add_l(add_l(W(low.y, 0u), W(sum.y, 0u)), W(carry.y, 0u));
        before = word;
    }
    let upper = shifted_up(W(product[1], product[0]), 2u) | W(product[2] >> 30u, 0u);
    let lower = shifted_up(W(product[3], product[2]), 2u) | W(product[4] >> 30u, 0u);
    let flip = select(W(), ~W(), has_sign(upper));
    let fraction = add_d(rounded(upper ^ flip, -64), rounded(lower ^ flip, -128)) | sign_bit(upper);
    let is_near = is_smaller(x, scaled_d(HALF_PI_D, -1));
    return WideAngle(select((product[0] >> 30u) + (upper.y >> 31u), 0u, is_near), select(mul_d(fraction, HALF_PI_D), abs_d(x), is_near));
}

// The sine of |x|, turned on by some quarters.
fn turned_sine(x: W, more: u32) -> W {
    let angle = wide_angle(x);
    let quarters = angle.quarters + more;
    let is_cosine = quarters % 2u == 1u;
    let s = squared(angle.rest);
    var sum = ONE_D;
    for (var k = 19 - i32(is_cosine); k > 1; k -= 2) {
        sum = sub_d(ONE_D, over(mul_d(s, sum), k * (k - 1)));
    }
    return select(select(mul_d(sum, angle.rest), sum, is_cosine) ^ W(0u, (quarters & 2u) << 30u), NAN_D, is_special(x));
}

fn sin_d(x: W) -> W { return turned_sine(x, 0u) ^ sign_bit(x); }
fn cos_d(x: W) -> W { return turned_sine(x, 1u); }
fn tan_d(x: W) -> W { return div_d(sin_d(x), cos_d(x)); }

// The angle is halved twice, for the series to be short.
fn atan2_d(y: W, x: W) -> W {
    let low = select(abs_d(y), abs_d(x), is_smaller(x, y));
    let high = select(abs_d(x), abs_d(y), is_smaller(x, y));
    var z = select(div_d(low, high), sign_d(low), all(low == high));
    for (var i = 0; i < 2; i++) {
        z = div_d(z, add_d(ONE_D, sqrt_d(fma_d(z, z, ONE_D))));
    }
    var angle = scaled_d(odd_series(z, neg_d(squared(z))), 2);
    angle = select(angle, sub_d(HALF_PI_D, angle), is_smaller(x, y));
    angle = select(angle, sub_d(twice(HALF_PI_D), angle), has_sign(x));
    return select(copysign_d(angle, y), NAN_D, !are_ordered_d(x, y));
}

fn other_leg(x: W) -> W { return sqrt_d(mul_d(sub_d(ONE_D, x), add_d(ONE_D, x))); }
fn atan_d(x: W) -> W { return atan2_d(x, ONE_D); }
fn asin_d(x: W) -> W { return atan2_d(x, other_leg(x)); }
fn acos_d(x: W) -> W { return atan2_d(other_leg(x), x); }

// With t = exp(|x| / 2) - 1, which is finite wherever the result is.
fn hyperbolic(x: W, is_sine: bool) -> W {
    let t = expm1_d(scaled_d(abs_d(x), -1));
    let root = add_d(t, ONE_D);
    let half_sine = scaled_d(add_d(t, select(div_d(t, root), W(), is_special(t))), -1);
    return select(fma_d(twice(half_sine), half_sine, ONE_D), mul_d(half_sine, add_d(root, reciprocal_d(root))), is_sine);
}

fn sinh_d(x: W) -> W { return copysign_d(hyperbolic(x, true), x); }
fn cosh_d(x: W) -> W { return hyperbolic(x, false); }

fn tanh_d(x: W) -> W {
    let shrunk = expm1_d(neg_d(twice(abs_d(x))));
    return copysign_d(div_d(shrunk, add_d(shrunk, whole_d(2))), x);
}

// log(1 + near), or for a huge x, log(2 x).
fn inverse_hyperbolic(x: W, near: W) -> W {
    let is_huge = exceeds(x, 1 << 30u);
    return add_d(log1p_d(select(near, sub_d(x, ONE_D), is_huge)), select(W(), add_d(LN_2_HIGH, LN_2_LOW), is_huge));
}

fn asinh_d(x: W) -> W {
    let near = add_d(abs_d(x), div_d(squared(x), add_d(ONE_D, sqrt_d(fma_d(x, x, ONE_D)))));
    return copysign_d(inverse_hyperbolic(abs_d(x), near), x);
}

fn acosh_d(x: W) -> W {
    let above = sub_d(x, ONE_D);
    return select(inverse_hyperbolic(x, add_d(above, sqrt_d(mul_d(above, add_d(x, ONE_D))))), NAN_D, has_sign(above));
}

fn atanh_d(x: W) -> W { return copysign_d(scaled_d(log1p_d(div_d(twice(abs_d(x)), sub_d(ONE_D, abs_d(x)))), -1), x); }

// Formula 7.1.6 of Abramowitz and Stegun, whose terms all have one sign.
fn erf_d(x: W) -> W {
    let s = squared(x);
    var sum = ONE_D;
    for (var k = 221; k > 1; k -= 2) {
        sum = add_d(ONE_D, over(twice(mul_d(s, sum)), k));
    }
    let near = mul_d(mul_d(sum, x), mul_d(exp_d(neg_d(s)), TWO_OVER_ROOT_OF_PI));
    return select(near, select(sign_d(x), x, is_undefined(x)), exceeds(x, 6));
}

fn sigmoid_d(x: W) -> W { return reciprocal_d(add_d(ONE_D, exp_d(neg_d(x)))); }
fn silu_d(x: W) -> W { return mul_d(x, sigmoid_d(x)); }
fn gelu_d(x: W) -> W { return mul_d(scaled_d(x, -1), add_d(ONE_D, erf_d(mul_d(x, ROOT_OF_HALF)))); }

fn gelu_tanh_d(x: W) -> W {
    let factor = twice(mul_d(TWO_OVER_ROOT_OF_PI, ROOT_OF_HALF));
    return mul_d(x, sigmoid_d(mul_d(mul_d(factor, x), fma_d(GELU_CUBE, squared(x), ONE_D))));
}

fn hardswish_d(x: W) -> W { return div_d(mul_d(x, minimum_d(relu_d(add_d(x, whole_d(3))), whole_d(6))), whole_d(6)); }
