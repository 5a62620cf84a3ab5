// Pooling and depthwise convolution: a thread takes four channels of one pixel.

#include window
#include each_quad

fn compute(row: u32, col: u32) {
    let pixel = pixel_at(row);

#if IS_MAX
    var total = F(-infinity()); // only for a window that lies all in the padding
#else
    var total = F();
#end
    var best_at = I(-1);
    var count = 0u;
    for (var z = 0u; z < KERNEL_Z; z++) {
        for (var y = 0u; y < KERNEL_Y; y++) {
            for (var x = 0u; x < KERNEL_X; x++) {
                let offset = vec3<i32>(vec3(x, y, z)) * window_dilation();
                let tap = tap_at(pixel, offset);
                // Loading outside any branch lets the loads of all taps overlap.
                let value = select(F(), image(select(0u, tap.row, tap.is_inside), col), tap.is_inside);
#if mode == weighted
                total += value * F(weights((z * KERNEL_Y + y) * KERNEL_X + x, col));
#elif mode == max
                total = select(total, select(maximum_f(total, value), value, count == 0u), tap.is_inside);
                count += u32(tap.is_inside);
#elif mode == max_index
                let is_better = Bools(tap.is_inside) & ((value > total) | is_nan(value) | (best_at < I(0)));
                total = select(total, value, is_better);
                best_at = select(best_at, I(i32(tap.row - pixel.image_row)), is_better);
#elif mode == mean_with_padding
                total += value;
                count += u32(all(pixel.corner + offset < vec3<i32>(input_size()) + window_padding()));
#else
                total += value;
                count += u32(tap.is_inside);
#end
            }
        }
    }
#if mode == max_index
    finish(row, col, best_at);
#elif IS_MEAN
    finish(row, col, total / f32(count));
#else
    finish(row, col, total);
#end
}
