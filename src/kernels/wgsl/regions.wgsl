// torchvision's roi_align and roi_pool. A thread takes four channels of one bin. Pairs are (x, y).

alias Pair = vec2<f32>;

fn last_pixel() -> Pair { return Pair(vec2(p.width, p.height) - 1u); }
fn pixel(first_row: u32, at: Pair, col: u32) -> F { return image(first_row + u32(at.y) * p.width + u32(at.x), col); }
fn divided(a: Pair, b: Pair) -> Pair { return div_f(a.xyxy, b.xyxy).xy; }

#if IS_MAX
fn pooled(first_row: u32, corners: F, bin: Pair, col: u32) -> F {
    let whole = sign(corners) * floor(abs(corners) + 0.5);
    let size = divided(max(whole.zw - whole.xy + 1.0, Pair(1.0)), Pair(vec2(p.bins_across, p.bins_down)));
    let start = vec2<u32>(clamp(floor(bin * size) + whole.xy, Pair(), last_pixel() + 1.0));
    let end = min(vec2<u32>(max(ceil((bin + 1.0) * size) + whole.xy, Pair())), vec2(p.width, p.height));
    var best = F(select(0.0, LOWEST, all(start < end)));
    for (var y = start.y; y < end.y; y++) {
        for (var x = start.x; x < end.x; x++) {
            let value = pixel(first_row, Pair(vec2(x, y)), col);
            best = select(best, value, value > best);
        }
    }
    return best;
}
#else
fn sampled(first_row: u32, place: Pair, col: u32) -> F {
    if (!all((place >= Pair(-1.0)) & (place <= last_pixel() + 1.0) & is_finite(place.xyxy).xy)) {
        return F();
    }
    let at = clamp(place, Pair(), last_pixel());
    let low = floor(at);
    let high = min(low + 1.0, last_pixel());
    let far = at - low;
    let near = 1.0 - far;
    return near.y * (near.x * pixel(first_row, low, col) + far.x * pixel(first_row, Pair(high.x, low.y), col))
         + far.y * (near.x * pixel(first_row, Pair(low.x, high.y), col) + far.x * pixel(first_row, high, col));
}

fn pooled(first_row: u32, corners: F, bin: Pair, col: u32) -> F {
    let extent = select(max(corners.zw - corners.xy, Pair(1.0)), corners.zw - corners.xy, IS_ALIGNED != 0u);
    let size = divided(extent, Pair(vec2(p.bins_across, p.bins_down)));
    let samples = select(ceil(size), Pair(f32(p.samples)), p.samples > 0u);
    let step = divided(size, samples);
    let start = corners.xy - 0.5 * f32(IS_ALIGNED) + bin * size;

    // However large a region is, only the samples near the image take time.
    let skipped = select(clamp(floor((-1.0 - start) / step) - 1.0, Pair(), max(samples, Pair())), Pair(), p.samples > 0u);
    let most = select(2u * vec2(p.width, p.height) + 8u, vec2(p.samples), p.samples > 0u);
    let taken = min(vec2<u32>(max(samples - skipped, Pair())), most);
    var total = F();
    for (var y = 0u; y < taken.y; y++) {
        for (var x = 0u; x < taken.x; x++) {
            total += sampled(first_row, start + (skipped + Pair(vec2(x, y)) + 0.5) * step, col);
        }
    }
    return total / max(samples.x * samples.y, 1.0);
}
#end

#include each_quad

fn compute(row: u32, col: u32) {
    let region = row / (p.bins_down * p.bins_across);
    let index = u32(i32(regions(region, 0u).x));
    if (index >= p.images) {
        status[0] = p.bad_index;
        return;
    }
    let corners = p.scale * F(regions(region, 1u).x, regions(region, 2u).x, regions(region, 3u).x, regions(region, 4u).x);
    let bin = Pair(vec2(row % p.bins_across, row / p.bins_across % p.bins_down));
    finish(row, col, pooled(index * p.height * p.width, corners, bin, col));
}
