// One row times 4-bit weights, which is bound by how fast they can be read. A workgroup takes SPREAD
// quads of columns, and its LANES teams share the depth, WORDS words of one group at a time.

#include across name=sum_across type=F combine=add_f

// A nibble that is ORed into a mantissa where its lowest bit is worth 1 needs no conversion. With
// the exponent in a parameter, the mask and the OR can compile to one instruction.
fn weights_at(words: U, nibble: u32) -> F {
    let base = bitcast<u32>(p.whole_mantissa) - ((4u * nibble) << 23u);
    return bitcast<F>((words & U(15u << (4u * nibble))) | U(base)) - (bitcast<f32>(base) + 8.0);
}

fn weigh(x: F, words: U, sum: F) -> F {
    var total = sum;
#for nibble 4
    total += x[${nibble}] * weights_at(words, ${nibble}u);
#end
    return total;
}

fn run(group: u32, thread: u32) {
    let row = group % p.rows;
    let quad = group / p.rows * SPREAD + thread % SPREAD;
    let col = 4u * min(quad, p.col_quads - 1u);
    var total = F();
    var squares = F();
    for (var first = thread / SPREAD * WORDS; first < p.words; first += LANES * WORDS) {
#for i WORDS
        let words${i} = U(right(first + ${i}u, col));
#end
        let scale = scales(first / p.words_per_group, col);
        var sum = F();
#for i WORDS
#for half 2
        {
            let k = 8u * (first + ${i}u) + 4u * ${half}u;
            var x = left(row, k);
#if IS_NORMALIZED
            squares += x * x;
            x *= gains(row, k);
#end
            sum = weigh(x, words${i} >> U(16u * ${half}u), sum);
        }
#end
#end
        total += sum * scale;
    }

    total = sum_across(total, thread);
#if IS_NORMALIZED
    let mean_square = sum_across(F(dot(squares, F(1.0))), thread).x / f32(8u * p.words);
    total *= inverseSqrt(mean_square + p.epsilon);
#end
    if (thread < SPREAD && quad < p.col_quads) {
        finish(row, col, total);
    }
}
