enable f16;
enable wgpu_cooperative_matrix;

// The test writes a size in place of each $.
const SIZE = $u;

@group(0) @binding(1) var<storage, read> operands: array<f32>;
@group(0) @binding(2) var<storage, read_write> product: array<f32>;
var<workgroup> halves: array<f16, 2 * SIZE * SIZE>;

@compute @workgroup_size(128)
fn main(@builtin(local_invocation_index) thread: u32, @builtin(subgroup_id) subgroup: u32,
        @builtin(subgroup_size) subgroup_size: u32) {
    for (var i = thread; i < 2 * SIZE * SIZE; i += 128) {
        halves[i] = f16(operands[i]);
    }
    workgroupBarrier();
    let a = coopLoadT<coop_mat$x$<f16, A>>(&halves[0], SIZE);
    let b = coopLoadT<coop_mat$x$<f16, B>>(&halves[SIZE * SIZE], SIZE);
    var c = coop_mat$x$<f32, C>();
    c = coopMultiplyAdd(a, b, c);

    // Each subgroup stores a copy.
    let at = subgroup * SIZE * SIZE;
    let stride = SIZE;
    let sums = c;
    coopStoreT(sums, &product[at], stride);
    if thread == 0 {
        product[arrayLength(&product) - 1] = f32(subgroup_size);
    }
}
