// What most kernels do with each vector that they compute.

fn finish(row: u32, col: u32, value: Value) { store(row, col, epilogue(row, col, value)); }
