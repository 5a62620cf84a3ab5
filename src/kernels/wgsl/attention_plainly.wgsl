// One query in float32, for what halves cannot hold. Its ROW_LANES threads all find every score, and each
// weighs its own quads of the values.

const OWN_QUADS = (VALUE_QUADS + ROW_LANES - 1u) / ROW_LANES;

fn attend_plainly(share: Share, query: U, first_quad: u32) {
    let row = row_of(share.heads, query).x;
    var sums: array<F, OWN_QUADS>;
    var peak = LEAST_PEAK;
    var total = 0.0;
    for (var key = share.start; key < min(share.end, reach_of(query).x); key++) {
        var product = 0.0;
        for (var quad = 0u; quad < KEY_QUADS + p.zero; quad++) {
            product += dot(within_width(q(row, 4u * quad), quad), key_at(share.heads, key, quad));
        }
        var score = product * p.scale;
#if HAS_MASK
        score = with_mask(F(score), mask(mask_row(share.heads, query).x, key & ~3u))[key & 3u];
#end
        let decay = exp(peak - max(peak, score));
        peak = max(peak, score);
        let weight = exp(score - peak);
        total = total * decay + weight;
        for (var i = 0u; i < OWN_QUADS; i++) {
            sums[i] = sums[i] * decay + weight * value_at(share.heads, key, min(first_quad + i * ROW_LANES, VALUE_QUADS - 1u));
        }
    }
    for (var i = 0u; i < OWN_QUADS + p.zero; i++) {
        if (first_quad + i * ROW_LANES < VALUE_QUADS) {
            deliver(row, share.split, first_quad + i * ROW_LANES, sums[i], peak, total);
        }
    }
}
