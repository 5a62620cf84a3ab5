// IEEE 754 arithmetic on the bits of one float64, in integers. Pairs of floats would be faster, but have
// only the range of float32, and shader compilers may reorder the sums on which they rest.

const ONE_D = W(0u, 0x3ff00000u);
const INFINITY_D = W(0u, 0x7ff00000u);
const NAN_D = W(0u, 0x7ff80000u);

fn sign_bit(x: W) -> W { return W(0u, x.y & SIGN_BIT); }
fn neg_d(x: W) -> W { return x ^ W(0u, SIGN_BIT); }
fn abs_d(x: W) -> W { return x ^ sign_bit(x); }
fn copysign_d(x: W, signed: W) -> W { return abs_d(x) | sign_bit(signed); }
fn signbit_d(x: W) -> W { return from_bool(has_sign(x)); }
fn is_special(x: W) -> bool { return abs_d(x).y >= INFINITY_D.y; }
fn is_undefined(x: W) -> bool { return is_below(INFINITY_D, abs_d(x)); }
fn is_nought(x: W) -> bool { return is_null(abs_d(x)); }
fn is_smaller(a: W, b: W) -> bool { return is_below(abs_d(a), abs_d(b)); }

fn is_nan_d(x: W) -> W { return from_bool(is_undefined(x)); }
fn is_inf_d(x: W) -> W { return from_bool(all(abs_d(x) == INFINITY_D)); }
fn is_zero_d(x: W) -> W { return from_bool(is_nought(x)); }
fn rank_d(x: W) -> W { return select(rank_l(negated_if(abs_d(x), has_sign(x))), ~W(), is_undefined(x)); }
#include wide_order t=d
fn sign_d(x: W) -> W { return select(copysign_d(ONE_D, x), W(), is_nought(x) || is_undefined(x)); }

// A finite magnitude is digits * 2^power. Unless it is 0, the first of the digits is bit 62.
struct Parts {
    digits: W,
    power: i32,
}

fn parts_of(x: W) -> Parts {
    let biased = max(abs_d(x).y >> 20u, 1u);
    let digits = abs_d(x) - W(0u, (biased - 1u) << 20u);
    let shift = leading_zeros(digits) - 1u;
    return Parts(shifted_up(digits, shift), i32(biased) - 1075 - i32(shift));
}

// The last bit is set if any were lost, which is all that rounding needs to know of them.
fn shifted_sticky(x: W, count: u32) -> W {
    let kept = shifted_down(x, count);
    return kept | from_bool(any(shifted_up(kept, count) != x));
}

// The bits of the magnitude nearest to digits * 2^power, in a format with this many bits of fraction.
fn nearest(digits: W, power: i32, fraction_bits: u32, bias: i32) -> W {
    let zeros = leading_zeros(digits);
    let biased = power + 63 - i32(zeros) + bias;
    let guarded = shifted_sticky(shifted_up(digits, zeros), 61u - fraction_bits + u32(max(1 - biased, 0)));
    let kept = shifted_down(add_l(guarded, W(1u + ((guarded.x >> 2u) & 1u), 0u)), 2u);
    let finite = add_l(kept, shifted_up(W(u32(max(biased, 1) - 1), 0u), fraction_bits));
    let infinite = shifted_up(W(u32(2 * bias + 1), 0u), fraction_bits);
    return select(select(finite, infinite, biased > 2 * bias), W(), is_null(digits));
}

fn rounded(digits: W, power: i32) -> W { return nearest(digits, power, 52u, 1023); }

fn scaled_d(x: W, power: i32) -> W {
    let parts = parts_of(x);
    return select(rounded(parts.digits, parts.power + power) | sign_bit(x), x, is_special(x));
}

fn widened_f(x: F) -> W {
    let finite = rounded(W(significand(x).x, 0u), i32(exponent(x).x) - 150);
    let special = select(INFINITY_D, NAN_D, is_nan(x).x);
    return select(special, finite, is_finite(x).x) | W(0u, bitcast<u32>(x.x) & SIGN_BIT);
}

fn narrowed_d(x: W) -> F {
    let parts = parts_of(x);
    let bits = select(nearest(parts.digits, parts.power, 23u, 127).x, 0x7fc00000u, is_undefined(x));
    return F(bitcast<f32>(bits | sign_bit(x).y));
}

fn narrow_d(x: W) -> W { return x; }
fn to_half_d(x: W) -> W { return widened_f(to_half_f(narrowed_d(x))); }
fn to_bfloat_d(x: W) -> W { return widened_f(to_bfloat_f(narrowed_d(x))); }
fn to_float_l(x: W) -> W { return rounded(abs_l(x), 0) | sign_bit(x); }
fn whole_d(x: i32) -> W { return to_float_l(widened_i(I(x))); }

// What does not fit becomes the least integer, as on x86.
fn to_integer_d(x: W) -> W {
    let parts = parts_of(x);
    return select(negated_if(shifted_down(parts.digits, u32(-parts.power)), has_sign(x)), W(0u, SIGN_BIT), parts.power > 0);
}

fn add_d(a: W, b: W) -> W {
    let large = select(a, b, is_smaller(a, b));
    let small = select(b, a, is_smaller(a, b));
    let x = parts_of(large);
    let y = parts_of(small);
    let sum = add_l(x.digits, negated_if(shifted_sticky(y.digits, u32(x.power - y.power)), has_sign(a ^ b)));
    let finite = rounded(sum, x.power) | sign_bit(select(large, a & b, is_null(sum)));
    return select(finite, select(large, NAN_D, is_special(small) && has_sign(a ^ b)), is_special(large));
}

fn sub_d(a: W, b: W) -> W { return add_d(a, neg_d(b)); }

fn mul_d(a: W, b: W) -> W {
    let x = parts_of(a);
    let y = parts_of(b);
    let lowest = word_product(x.digits.x, y.digits.x);
    let middle = add_l(add_l(word_product(x.digits.x, y.digits.y), word_product(x.digits.y, y.digits.x)), W(lowest.y, 0u));
    let upper = add_l(word_product(x.digits.y, y.digits.y), W(middle.y, 0u)) | from_bool((lowest.x | middle.x) != 0u);
    let special = select(INFINITY_D, NAN_D, is_undefined(a) || is_undefined(b) || is_nought(a) || is_nought(b));
    return select(rounded(upper, x.power + y.power + 64), special, is_special(a) || is_special(b)) | sign_bit(a ^ b);
}

fn fma_d(a: W, b: W, c: W) -> W { return add_d(mul_d(a, b), c); }

fn div_d(a: W, b: W) -> W {
    let x = parts_of(a);
    let y = parts_of(b);
    var rest = x.digits;
    var digits = W();
    for (var bit = 0; bit < 58; bit++) {
        let fits = !is_below(rest, y.digits);
        rest = shifted_up(select(rest, sub_l(rest, y.digits), fits), 1u);
        digits = shifted_up(digits, 1u) | from_bool(fits);
    }
    var quotient = rounded(digits | from_bool(!is_null(rest)), x.power - y.power - 57);
    quotient = select(select(quotient, W(), is_special(b)), INFINITY_D, is_special(a) || is_nought(b));
    let has_none = is_undefined(a) || is_undefined(b) || (is_special(a) && is_special(b)) || is_nought(a | b);
    return select(quotient | sign_bit(a ^ b), NAN_D, has_none);
}

// Of a finite x, by a divisor from 1 to 4,095: far quicker than `div_d`.
fn over(x: W, divisor: i32) -> W {
    let parts = parts_of(x);
    let by = u32(divisor);
    let upper = ((parts.digits.y % by) << 16u) | (parts.digits.x >> 16u);
    let lower = ((upper % by) << 16u) | (parts.digits.x & 0xffffu);
    return rounded(W(((upper / by) << 16u) | (lower / by), parts.digits.y / by), parts.power) | sign_bit(x);
}

fn sqrt_d(x: W) -> W {
    let parts = parts_of(x);
    let odd = parts.power & 1;
    var waiting = shifted_down(parts.digits, u32(odd));
    var rest = W();
    var root = W();
    for (var bit = 0; bit < 58; bit++) {
        rest = shifted_up(rest, 2u) | W(waiting.y >> 30u, 0u);
        waiting = shifted_up(waiting, 2u);
        let trial = shifted_up(root, 2u) | ONE_L;
        let fits = !is_below(rest, trial);
        rest = select(rest, sub_l(rest, trial), fits);
        root = shifted_up(root, 1u) | from_bool(fits);
    }
    let positive = rounded(root | from_bool(!is_null(rest)), (parts.power + odd) / 2 - 26);
    return select(select(positive, x, is_special(x) || is_nought(x)), NAN_D, is_less_d(x, W()));
}

fn reciprocal_d(x: W) -> W { return div_d(ONE_D, x); }
fn rsqrt_d(x: W) -> W { return reciprocal_d(sqrt_d(x)); }

fn fmod_d(a: W, b: W) -> W {
    let x = parts_of(a);
    let y = parts_of(b);
    var rest = x.digits;
    for (var bits = x.power - y.power; bits >= 0; bits--) {
        rest = shifted_up(select(sub_l(rest, y.digits), rest, is_below(rest, y.digits)), u32(bits > 0));
    }
    let value = select(rounded(rest, y.power) | sign_bit(a), a, is_smaller(a, b));
    return select(value, NAN_D, is_special(a) || is_undefined(b) || is_nought(b));
}

fn opposes_d(rest: W, b: W) -> bool { return !is_nought(rest) && has_sign(rest ^ b); }

fn remainder_d(a: W, b: W) -> W {
    let rest = fmod_d(a, b);
    return select(rest, add_d(rest, b), opposes_d(rest, b));
}

fn trunc_d(x: W) -> W {
    let whole_bits = i32(abs_d(x).y >> 20u) - 1023;
    return select(x & shifted_up(~W(), u32(max(52 - whole_bits, 0))), sign_bit(x), whole_bits < 0);
}

fn floor_d(x: W) -> W { return sub_d(trunc_d(x), select(W(), ONE_D, is_less_d(x, trunc_d(x)))); }
fn ceil_d(x: W) -> W { return neg_d(floor_d(neg_d(x))); }

fn round_d(x: W) -> W {
    const ALL_WHOLE = W(0u, 0x43300000u);
    return select(x, copysign_d(sub_d(add_d(abs_d(x), ALL_WHOLE), ALL_WHOLE), x), is_smaller(x, ALL_WHOLE));
}

fn div_trunc_d(a: W, b: W) -> W { return trunc_d(div_d(a, b)); }

fn div_floor_d(a: W, b: W) -> W {
    let rest = select(fmod_d(a, b), W(), is_nought(b));
    return sub_d(round_d(div_d(sub_d(a, rest), b)), select(W(), ONE_D, opposes_d(rest, b)));
}

fn binade_d(x: W) -> W { return W(0u, clamp(x.y & INFINITY_D.y, 0x00100000u, 0x7fd00000u)); }
fn power_of_two(x: W) -> i32 { return parts_of(x).power + 63; }
fn exponent_d(x: W) -> W { return widened_i(I(select(power_of_two(x), 0, is_special(x) || is_nought(x)))); }
fn mantissa_d(x: W) -> W { return select(scaled_d(x, -power_of_two(x)), x, is_special(x) || is_nought(x)); }

fn nextafter_d(a: W, b: W) -> W {
    let moved = select(add_l(a, negated_if(ONE_L, is_less_d(a, b) == has_sign(a))), ONE_L | sign_bit(b), is_nought(a));
    return select(select(b, moved, is_null(eq_d(a, b))), NAN_D, !are_ordered_d(a, b));
}
