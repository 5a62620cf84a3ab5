// Operations that read the same for floats and for integers.

fn add_${t}(a: ${T}, b: ${T}) -> ${T} { return a + b; }
fn sub_${t}(a: ${T}, b: ${T}) -> ${T} { return a - b; }
fn mul_${t}(a: ${T}, b: ${T}) -> ${T} { return a * b; }
fn neg_${t}(x: ${T}) -> ${T} { return -x; }
fn abs_${t}(x: ${T}) -> ${T} { return abs(x); }
fn sign_${t}(x: ${T}) -> ${T} { return ${T}(x > ${T}()) - ${T}(x < ${T}()); }

fn eq_${t}(a: ${T}, b: ${T}) -> I { return I(a == b) & (1 - is_nan_${t}(a)); }
fn ne_${t}(a: ${T}, b: ${T}) -> I { return 1 - eq_${t}(a, b); }
fn lt_${t}(a: ${T}, b: ${T}) -> I { return I(a < b); }
fn le_${t}(a: ${T}, b: ${T}) -> I { return I(a <= b); }
fn gt_${t}(a: ${T}, b: ${T}) -> I { return I(a > b); }
fn ge_${t}(a: ${T}, b: ${T}) -> I { return I(a >= b); }
fn to_bool_${t}(x: ${T}) -> I { return 1 - is_zero_${t}(x); }
fn where_${t}(condition: I, a: ${T}, b: ${T}) -> ${T} { return select(b, a, condition != I(0)); }

// Whether a remainder that is not 0 has the other sign than its divisor.
fn opposes_${t}(rest: ${T}, b: ${T}) -> Bools { return (is_zero_${t}(rest) == I(0)) & ((bitcast<I>(rest) ^ bitcast<I>(b)) < I(0)); }

// With the sign of the divisor.
fn remainder_${t}(a: ${T}, b: ${T}) -> ${T} {
    let rest = fmod_${t}(a, b);
    return select(rest, rest + b, opposes_${t}(rest, b));
}
