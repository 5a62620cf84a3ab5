// Counts the threads that find subgroups other than our kernels need them, which WGSL does not
// promise: full, in the order of local_invocation_index, and with shuffles that work.

@group(0) @binding(0) var<uniform> skew: u32;  // 0, unless a test wants a failure
@group(0) @binding(1) var<storage, read_write> faults: atomic<u32>;

@compute @workgroup_size(128)
fn main(
    @builtin(local_invocation_index) thread: u32,
    @builtin(subgroup_invocation_id) lane: u32,
    @builtin(subgroup_size) size: u32,
) {
    var ok = subgroupAdd(1u) == size && lane == (thread + skew) % size;
#for step 7
    if ((1u << ${step}u) < size) {
        let other${step} = subgroupShuffleXor(vec4f(f32(thread)), 1u << ${step}u);
        ok = ok && all(other${step} == vec4f(f32(thread ^ (1u << ${step}u))));
    }
#end
    if (!ok) {
        atomicAdd(&faults, 1u);
    }
}
