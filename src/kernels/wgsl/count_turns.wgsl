// Counts the turns of a loop, to find an adapter that ends long ones early.

@group(0) @binding(0) var<uniform> wanted: u32;
@group(0) @binding(1) var<storage, read_write> counted: array<u32>;

@compute @workgroup_size(1)
fn main() {
    var turns = 0u;
    var scrambled = 1u;  // so that no compiler can skip the loop
    for (; turns < wanted && scrambled != 0u; turns++) {
        scrambled = (scrambled * scrambled + turns) | (counted[1] + 1u);
    }
    counted[0] = turns;
}
