// Ends a gated product whose two halves were stored.

#include each_quad

fn compute(row: u32, col: u32) {
    finish(row, col, ${activation}_f(halves(row, col)) * halves(row, col + 4u * p.quads_per_row));
}
