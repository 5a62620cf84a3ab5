// Any kernel in which a thread works alone on one element, for 64-bit values.

#if HAS_WINDOW
#include window
#end

#if mode == map
fn element(row: u32, col: u32) -> Value { return Value(); }
#elif mode == gather
fn element(row: u32, col: u32) -> W {
    let at = u32(index(row, col).x);
    if (at >= p.size) {
        status[0] = p.bad_index;
    }
    return source_at(source_address(row, col) + min(at, p.size - 1u) * p.stride);
}
#elif mode == product
fn element(row: u32, col: u32) -> W {
    var total = W();
#if HAS_WINDOW
    let pixel = pixel_at(row);
#end
    for (var tap = 0u; tap < p.taps; tap++) {
#if HAS_WINDOW
        let place = tap_at(pixel, tap_offset(tap));
        let depth = select(0u, p.depth, place.is_inside);
        let left_row = place.row;
#else
        let depth = p.depth;
        let left_row = row;
#end
        let first = (row / p.rows_per_matrix * p.taps + tap) * p.depth;
        for (var k = 0u; k < depth; k++) {
            total = add_${t}(total, mul_${t}(left(left_row, k), right(first + k, col)));
        }
    }
    return total;
}
#else
fn element(row: u32, col: u32) -> Value {
    let pixel = pixel_at(row);
    var total = select(W(), neg_d(INFINITY_D), IS_MAX != 0u);
    var best_at = -1;
    var count = 0;
    for (var tap = 0u; tap < p.taps; tap++) {
        let place = tap_at(pixel, tap_offset(tap));
#if mode == mean_with_padding
        count += i32(all(pixel.corner + tap_offset(tap) < vec3<i32>(input_size()) + window_padding()));
#else
        count += i32(place.is_inside);
#end
        if (!place.is_inside) {
            continue;
        }
        let value = image(place.row, col);
#if IS_MAX
        if (is_less_d(total, value) || is_undefined(value) || best_at < 0) {
            total = value;
            best_at = i32(place.row - pixel.image_row);
        }
#elif mode == weighted
        total = fma_d(value, weights(tap, col), total);
#else
        total = add_d(total, value);
#end
    }
#if mode == max_index
    return I(best_at);
#elif IS_MEAN
    return div_d(total, whole_d(count));
#else
    return total;
#end
}
#end

fn run(group: u32, thread: u32) {
    let at = group * THREADS + thread;
    if (at < p.count) {
        finish(at / p.cols, at % p.cols, element(at / p.cols, at % p.cols));
#if CAN_FAIL
        if (fault != 0) {
            status[0] = u32(fault);
        }
#end
    }
}
