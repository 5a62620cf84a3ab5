// Square fragments that a subgroup multiplies together, as Naga and as Tint spell them. A kernel keeps
// operands in `tile` and passes sums through `passing`. Places and pitches count quads.
//
// Fragments must start at multiples of 16 bytes, and drivers align a workgroup's variables only as their
// types demand. So each variable of such a kernel takes a multiple of 16 bytes.

enable f16;
#if FOR_TINT
enable chromium_experimental_subgroup_matrix;
diagnostic(off, chromium.subgroup_matrix_uniformity);
diagnostic(off, subgroup_uniformity);

alias Left = subgroup_matrix_left<f16, ${SIZE}, ${SIZE}>;
alias Right = subgroup_matrix_right<f16, ${SIZE}, ${SIZE}>;
alias Sums = subgroup_matrix_result<f32, ${SIZE}, ${SIZE}>;

fn left_fragment(at: u32, pitch: u32) -> Left { return subgroupMatrixLoad<Left, row_major>(&tile, at, pitch); }
fn right_fragment(at: u32, pitch: u32) -> Right { return subgroupMatrixLoad<Right, row_major>(&tile, at, pitch); }
fn pass_on(sums: Sums, at: u32, pitch: u32) { subgroupMatrixStore<row_major>(&passing, at, sums, pitch); }
fn multiply_add(a: Left, b: Right, sums: Sums) -> Sums { return subgroupMatrixMultiplyAccumulate(a, b, sums); }
#else
enable wgpu_cooperative_matrix;

alias Left = coop_mat${SIZE}x${SIZE}<f16, A>;
alias Right = coop_mat${SIZE}x${SIZE}<f16, B>;
alias Sums = coop_mat${SIZE}x${SIZE}<f32, C>;

fn left_fragment(at: u32, pitch: u32) -> Left { return coopLoadT<Left>(&tile[at], pitch); }
fn right_fragment(at: u32, pitch: u32) -> Right { return coopLoadT<Right>(&tile[at], pitch); }
fn transposed_fragment(at: u32, pitch: u32) -> Right { return coopLoad<Right>(&tile[at], pitch); }
fn sums_fragment(at: u32, pitch: u32) -> Sums { return coopLoadT<Sums>(&passing[at], pitch); }
fn pass_on(sums: Sums, at: u32, pitch: u32) { coopStoreT(sums, &passing[at], pitch); }
fn multiply_add(a: Left, b: Right, sums: Sums) -> Sums { return coopMultiplyAdd(a, b, sums); }
#end

alias Halves = vec4<f16>;

const SIZE_QUADS = SIZE / 4u;
const PADDING = 2u; // of a row, which keeps rows aligned and in different banks

// A float is two halves: itself, and REST_SCALE times what that rounded away.
const REST_SCALE = 0x1p11f;

struct Split {
    rounded: Halves,
    rest: Halves,
}

fn split(x: F) -> Split {
    // A compiler that could see these bits go unchanged would take the rounding for none.
    let rounded = from_halves(as_halves(x) | vec2(p.zero));
    return Split(Halves(rounded), Halves((x - rounded) * REST_SCALE));
}

#include fence
