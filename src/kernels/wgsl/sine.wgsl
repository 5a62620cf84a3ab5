// Sine, cosine and tangent, of any float.

// So many quarter turns, modulo 4, and a rest of at most an eighth of a turn either way.
struct Angle {
    quarters: I,
    rest: F,
}

// Pi / 2 is taken off in four parts. Below this bound the first three multiply exactly, fused or not.
const NEAR_ANGLES = 8192.0;

fn near_angle(x: F) -> Angle {
    let quarters = round(x * (2.0 / PI));
    var rest = fma(quarters, F(-0x1.92p0f), x);
    rest = fma(quarters, F(-0x1.fb4p-12f), rest);
    rest = fma(quarters, F(-0x1.444p-24f), rest);
    rest = fma(quarters, F(-0x1.68c234p-39f), rest);
    return Angle(I(quarters), rest);
}

// 32 bits of 2 / pi, of which bit 32 is the first after the point.
fn two_over_pi(first: U) -> U {
    var words = array<u32, 8>(0u, 0xa2f9836eu, 0x4e441529u, 0xfc2757d1u, 0xf534ddc0u, 0xdb629599u, 0x3c439041u, 0xfe5163abu);
    let at = first / 32u;
    let high = U(words[at.x], words[at.y], words[at.z], words[at.w]);
    let low = U(words[at.x + 1u], words[at.y + 1u], words[at.z + 1u], words[at.w + 1u]);
    return (high << (first % 32u)) | ((low >> U(1u)) >> (31u - first % 32u));
}

// The upper word of a product. `a` has at most 24 bits.
fn upper_product(a: U, b: U) -> U {
    let a_low = a & U(0xffffu);
    let b_low = b & U(0xffffu);
    let cross = a_low * (b >> U(16u));
    let middle = (a >> U(16u)) * b_low + ((a_low * b_low) >> U(16u)) + (cross & U(0xffffu));
    return (a >> U(16u)) * (b >> U(16u)) + (cross >> U(16u)) + (middle >> U(16u));
}

// Payne and Hanek's reduction. Only 96 bits of 2 / pi matter: those before give whole turns, and those
// after too little. The product has 2 bits of quarters and 62 of a fraction.
fn far_angle(x: F) -> Angle {
    let digits = significand(x);
    let first = max(exponent(x), U(120u)) - 120u;
    let middle = two_over_pi(first + 32u);
    let carried = upper_product(digits, two_over_pi(first + 64u));
    let low = digits * middle + carried;
    let high = digits * two_over_pi(first) + upper_product(digits, middle) + U(low < carried);

    let quarters = I((high + 0x20000000u) >> U(30u));
    let fraction = F(bitcast<I>((high << U(2u)) | (low >> U(30u)))) + F(low << U(2u)) * 0x1p-32f;
    let rest = fraction * (0x1p-33 * PI);
    return Angle(select(quarters, -quarters, is_negative(x)), select(rest, -rest, is_negative(x)));
}

fn angle_of(x: F) -> Angle {
    let near = near_angle(x);
    let is_far = magnitude_bits(x) >= magnitude_bits(F(NEAR_ANGLES));
    if (!any(is_far)) {
        return near;
    }
    let far = far_angle(x);
    return Angle(select(near.quarters, far.quarters, is_far), select(near.rest, far.rest, is_far));
}

fn sine_after(angle: Angle, more_quarters: i32) -> F {
    let s = angle.rest * angle.rest;
    let sine = angle.rest * (1.0 - s / 6.0 * (1.0 - s / 20.0 * (1.0 - s / 42.0 * (1.0 - s / 72.0))));
    let cosine = 1.0 - s / 2.0 * (1.0 - s / 12.0 * (1.0 - s / 30.0 * (1.0 - s / 56.0)));
    let quarters = angle.quarters + more_quarters;
    let value = select(sine, cosine, (quarters & I(1)) != I(0));
    return select(value, -value, (quarters & I(2)) != I(0));
}

fn sin_f(x: F) -> F { return select(F(not_a_number()), sine_after(angle_of(x), 0), is_finite(x)); }
fn cos_f(x: F) -> F { return select(F(not_a_number()), sine_after(angle_of(x), 1), is_finite(x)); }

fn tan_f(x: F) -> F {
    let angle = angle_of(x);
    return select(F(not_a_number()), sine_after(angle, 0) / sine_after(angle, 1), is_finite(x));
}
