// Elementwise operations on one int64, as its low and its high word. A bool is such an integer too.

alias W = vec2<u32>;

const ONE_L = W(1u, 0u);
const SIGN_BIT = 0x80000000u;

fn from_bool(is_true: bool) -> W { return W(u32(is_true), 0u); }
fn is_null(x: W) -> bool { return all(x == W()); }
fn has_sign(x: W) -> bool { return x.y >= SIGN_BIT; }
fn is_below(a: W, b: W) -> bool { return a.y < b.y || (a.y == b.y && a.x < b.x); }
fn leading_zeros(x: W) -> u32 { return select(countLeadingZeros(x.y), 32u + countLeadingZeros(x.x), x.y == 0u); }

fn shifted_up(x: W, count: u32) -> W {
    let bits = count % 32u;
    let near = W(x.x << bits, (x.y << bits) | ((x.x >> 1u) >> (31u - bits)));
    return select(select(near, W(0u, near.x), count >= 32u), W(), count >= 64u);
}

fn shifted_down(x: W, count: u32) -> W {
    let bits = count % 32u;
    let near = W((x.x >> bits) | ((x.y << 1u) << (31u - bits)), x.y >> bits);
    return select(select(near, W(near.y, 0u), count >= 32u), W(), count >= 64u);
}

fn word_product(a: u32, b: u32) -> W {
    let cross = (a & 0xffffu) * (b >> 16u);
    let middle = (a >> 16u) * (b & 0xffffu) + (((a & 0xffffu) * (b & 0xffffu)) >> 16u) + (cross & 0xffffu);
    return W(a * b, (a >> 16u) * (b >> 16u) + (cross >> 16u) + (middle >> 16u));
}

fn widened_i(x: I) -> W { return W(vec2(x.x, x.x >> 31u)); }
fn narrowed_l(x: W) -> I { return I(i32(x.x)); }

fn fitted_l(x: W, word: u32) -> I {
    return fail_with_i(narrowed_l(x), I(select(0, i32(word), any(widened_i(narrowed_l(x)) != x))));
}

fn add_l(a: W, b: W) -> W { return a + b + W(0u, u32(a.x > ~b.x)); }
fn sub_l(a: W, b: W) -> W { return a - b - W(0u, u32(a.x < b.x)); }
fn mul_l(a: W, b: W) -> W { return word_product(a.x, b.x) + W(0u, a.x * b.y + a.y * b.x); }
fn neg_l(x: W) -> W { return sub_l(W(), x); }
fn negated_if(x: W, negates: bool) -> W { return select(x, neg_l(x), negates); }
fn abs_l(x: W) -> W { return negated_if(x, has_sign(x)); }
fn sign_l(x: W) -> W { return negated_if(from_bool(!is_null(x)), has_sign(x)); }

fn signbit_l(x: W) -> W { return from_bool(has_sign(x)); }
fn is_nan_l(x: W) -> W { return W(); }
fn is_inf_l(x: W) -> W { return W(); }
fn is_zero_l(x: W) -> W { return from_bool(is_null(x)); }
fn rank_l(x: W) -> W { return x ^ W(0u, SIGN_BIT); }
#include wide_order t=l

fn floor_l(x: W) -> W { return x; }
fn ceil_l(x: W) -> W { return x; }
fn round_l(x: W) -> W { return x; }
fn trunc_l(x: W) -> W { return x; }

// Long division, a bit at a time. The signs are left out.
fn unsigned_quotient(a: W, b: W) -> W {
    var quotient = W();
    var rest = a;
    for (var bit = i32(leading_zeros(b)) - i32(leading_zeros(a)); bit >= 0; bit--) {
        let part = shifted_up(b, u32(bit));
        let fits = !is_below(rest, part);
        rest = select(rest, sub_l(rest, part), fits);
        quotient = shifted_up(quotient, 1u) | from_bool(fits);
    }
    return quotient;
}

fn div_trunc_l(a: W, b: W) -> W { return negated_if(unsigned_quotient(abs_l(a), abs_l(b)), has_sign(a ^ b)); }
fn fmod_l(a: W, b: W) -> W { return sub_l(a, mul_l(b, div_trunc_l(a, b))); }
fn remainder_l(a: W, b: W) -> W { return sub_l(a, mul_l(b, div_floor_l(a, b))); }

fn div_floor_l(a: W, b: W) -> W {
    let quotient = div_trunc_l(a, b);
    return sub_l(quotient, from_bool(has_sign(a ^ b) && any(mul_l(quotient, b) != a)));
}

fn pow_l(a: W, b: W) -> W {
    var power = ONE_L;
    var square = a;
    for (var rest = abs_l(b); !is_null(rest); rest = shifted_down(rest, 1u)) {
        power = select(power, mul_l(power, square), rest.x % 2u == 1u);
        square = mul_l(square, square);
    }
    return select(power, W(), has_sign(b) && any(abs_l(a) != ONE_L));
}

fn gcd_l(a: W, b: W) -> W {
    var larger = abs_l(a);
    for (var smaller = abs_l(b); !is_null(smaller);) {
        let rest = fmod_l(larger, smaller);
        larger = smaller;
        smaller = rest;
    }
    return abs_l(larger);
}

fn shift_count(x: W) -> u32 { return select(x.x, 64u, x.y != 0u); }
fn and_l(a: W, b: W) -> W { return a & b; }
fn or_l(a: W, b: W) -> W { return a | b; }
fn xor_l(a: W, b: W) -> W { return a ^ b; }
fn shift_left_l(a: W, b: W) -> W { return shifted_up(a, shift_count(b)); }
fn shift_right_l(a: W, b: W) -> W { return select(shifted_down(a, shift_count(b)), ~shifted_down(~a, shift_count(b)), has_sign(a)); }
fn wrap_signed_l(x: W, bits: W) -> W { return widened_i(wrap_signed_i(narrowed_l(x), narrowed_l(bits))); }
fn narrow_l(x: W) -> W { return x; }

fn fail_with_l(x: W, word: W) -> W {
    fail_with_i(I(), narrowed_l(word));
    return x;
}
