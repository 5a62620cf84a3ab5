// Kernels see every tensor as a matrix. Its rows and its columns can each stand for several axes
// with any strides, which is all that views and broadcasts are.

fn ${name}_start(row: u32) -> u32 {
    var address = p.${name}_offset;
    var rest = row;
#for axis row_splits
    let outer${axis} = quotient(rest, p.${name}_row_size${axis});
    address += (rest - outer${axis} * p.${name}_row_size${axis}) * p.${name}_row_stride${axis};
    rest = outer${axis};
#end
#if has_equal_rows
    return address;
#else
    return address + rest * p.${name}_row_stride;
#end
}

fn ${name}_along(start: u32, col: u32) -> u32 {
    var address = start;
    var rest = col;
#for axis col_splits
    let outer${axis} = quotient(rest, p.${name}_col_size${axis});
    address += (rest - outer${axis} * p.${name}_col_size${axis}) * p.${name}_col_stride${axis};
    rest = outer${axis};
#end
#if has_unit_cols
    return address + rest;
#else
    return address + rest * p.${name}_col_stride;
#end
}

fn ${name}_address(row: u32, col: u32) -> u32 { return ${name}_along(${name}_start(row), col); }
