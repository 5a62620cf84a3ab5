// What every kernel shares: its parameters, and a grid that is folded into two axes. A kernel whose
// threads work in teams is also told the size of its subgroups.

@group(0) @binding(0) var<uniform> p: Parameters;

const COMPONENTS = vec4(0u, 1u, 2u, 3u);

fn quotient(n: u32, divisor: u32) -> u32 {
#if is_small
    // Exact below 2^18, in a fifth of the instructions. A small map's time is all in fetching those.
    return u32((f32(n) + 0.5) / f32(divisor));
#else
    return n / divisor;
#end
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3<u32>,
    @builtin(local_invocation_index) thread: u32,
#if SHUFFLES
    @builtin(subgroup_size) subgroup_size: u32,
#end
) {
    let group = p.first_group + id.y * p.grid_width + id.x;
    if (group < p.end_group) {
#if SHUFFLES
        run(group, thread, subgroup_size);
#elif LANES
        run(group, thread, 1u);
#else
        run(group, thread);
#end
    }
}
