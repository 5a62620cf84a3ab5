// Where the taps of a sliding window fall. Images have a row for each pixel; positions are
// (x, y, z), and z stays 0 unless IS_VOLUME.

struct Pixel {
    image_row: u32,     // the first row of its input image
    corner: vec3<i32>,  // of its window
}

fn unravel(index: u32, width: u32, height: u32) -> vec3<i32> {
    let line = index / width;
#if IS_VOLUME
    return vec3<i32>(vec3(index - line * width, line % height, line / height));
#else
    return vec3<i32>(vec3(index - line * width, line, 0u));
#end
}

fn window_padding() -> vec3<i32> { return vec3<i32>(vec3(p.padding_x, p.padding_y, p.padding_z)); }
fn window_stride() -> vec3<i32> { return vec3<i32>(vec3(p.stride_x, p.stride_y, p.stride_z)); }
fn window_dilation() -> vec3<i32> { return vec3<i32>(vec3(p.dilation_x, p.dilation_y, p.dilation_z)); }
fn input_size() -> vec3<u32> { return vec3(p.input_x, p.input_y, p.input_z); }

fn pixel_at(output_row: u32) -> Pixel {
    let image = output_row / p.output_pixels;
    let position = unravel(output_row - image * p.output_pixels, p.output_x, p.output_y);
#if IS_TRANSPOSED
    return Pixel(image * p.input_pixels, position + window_padding());
#else
    return Pixel(image * p.input_pixels, position * window_stride() - window_padding());
#end
}

fn tap_offset(tap: u32) -> vec3<i32> {
    return unravel(tap, p.kernel_x, p.kernel_y) * window_dilation();
}

struct Tap {
    row: u32,
    is_inside: bool,
}

fn tap_at(pixel: Pixel, offset: vec3<i32>) -> Tap {
#if IS_TRANSPOSED
    let spread = vec3<u32>(pixel.corner - offset);
    let at = spread / vec3<u32>(window_stride());
    let is_hit = all(pixel.corner >= offset) && all(at * vec3<u32>(window_stride()) == spread);
#else
    let at = vec3<u32>(pixel.corner + offset);
    let is_hit = true;
#end
#if IS_VOLUME
    return Tap(pixel.image_row + (at.z * p.input_y + at.y) * p.input_x + at.x, is_hit && all(at < input_size()));
#else
    return Tap(pixel.image_row + at.y * p.input_x + at.x, is_hit && all(at.xy < input_size().xy));
#end
}
