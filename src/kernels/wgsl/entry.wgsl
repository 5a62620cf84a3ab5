// What every kernel shares: its parameters, and a grid that is folded into two axes.

@group(0) @binding(0) var<uniform> p: Parameters;

const LANE_INDICES = vec4(0u, 1u, 2u, 3u);

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let group = id.y * p.grid_width + id.x;
    if (group < p.groups) {
        run(group, thread);
    }
}
