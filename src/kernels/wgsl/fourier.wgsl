// The passes of a Fourier transform. A thread makes one complex number.

alias Complex = vec2<f32>;

fn times(a: Complex, b: Complex) -> Complex { return a.x * b + a.y * Complex(-b.y, b.x); }

// That share of a whole turn. Quarters are taken off in integers, so no length costs accuracy.
fn turn(part: u32, whole: u32) -> Complex {
    let quarters = u32(round(4.0 * f32(part) / f32(whole)));
    let angle = F(PI / 2.0 * f32(i32(4u * part - quarters * whole)) / f32(whole));
    let near = Complex(cos_f(angle).x, sin_f(angle).x);
    let turned = select(near, Complex(-near.y, near.x), quarters % 2u == 1u);
    return select(turned, -turned, quarters % 4u >= 2u) * Complex(1.0, p.direction);
}

#if mode == turns
fn value_at(row: u32, col: u32) -> Complex { return turn(col, p.length); }
#else
fn signal(row: u32, col: u32) -> Complex { return Complex(real(row, col).x, imaginary(row, col).x); }

#if mode == butterflies
// Joins `radix` transforms of length `done` into one.
fn value_at(row: u32, col: u32) -> Complex {
    let span = p.done * p.radix;
    let first = col / span * p.done + col % p.done;
    let step = col % span * (p.length / span);
    var sum = signal(row, first);
    var at = 0u;
    for (var term = 1u; term < p.radix; term++) {
        at += step - select(0u, p.length, at + step >= p.length);
        let twiddle = Complex(turns(0u, 2u * at).x, turns(0u, 2u * at + 1u).x);
        sum += times(signal(row, first + term * (p.length / p.radix)), twiddle);
    }
    return sum;
}
#else
fn chirp(at: u32) -> Complex { return turn(fmod_l(word_product(at, at), W(2u * p.points, 0u)).x, 2u * p.points); }

fn value_at(row: u32, col: u32) -> Complex {
#if mode == spread
    let distance = select(col, min(col, p.length - col), row == p.rows);
    if (distance >= p.points) {
        return Complex();
    }
    if (row == p.rows) {
        return chirp(distance) * Complex(1.0, -1.0) / f32(p.length);
    }
    return times(signal(row, col), chirp(col));
#elif mode == filter
    return times(signal(row, col), signal(p.rows - 1u, col));
#else
    return times(signal(row, col), chirp(col));
#end
}
#end
#end

fn run(group: u32, thread: u32) {
    let at = group * THREADS + thread;
    if (at < p.count) {
        finish(at, 0u, value_at(at / p.length, at % p.length).xyxy);
    }
}
