// `source` stands still along the gathered axis, so an index only adds to its address.

#include each_quad

fn compute(row: u32, col: u32) {
    let indices = U(index(row, col));
    if (any(indices >= U(p.size))) {
        status[0] = p.bad_index;
    }
    let steps = min(indices, U(p.size - 1u)) * p.stride;
    let cols = min(col + COMPONENTS, U(p.last_col));
    finish(row, col, Value(
#for c 4
        source_at(source_address(row, cols[${c}]) + steps[${c}]),
#end
    ));
}
