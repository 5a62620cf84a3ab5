// The part of a product that falls to one workgroup: a tile of the result, over one split of the shared
// axis.

const TILE_ROWS = THREADS_Y * ROWS;
const TILE_QUADS = THREADS_X * QUADS;

struct Place {
    batch: u32,
    matrix: u32, // on the right
    split: u32,
    row: u32,
    quad: u32,
    start: u32, // in quads of the shared axis
    end: u32,
}

// Neighbouring groups go along the shorter side, so that the larger matrix is read from memory once.
fn place_of(group: u32) -> Place {
    let layer = group / (p.row_tiles * p.col_tiles);
    let at = group - layer * p.row_tiles * p.col_tiles;
    let shorter = min(p.row_tiles, p.col_tiles);
    let corner = select(vec2(at % shorter, at / shorter), vec2(at / shorter, at % shorter), shorter < p.row_tiles);
    let batch = layer / p.splits;
    let split = layer % p.splits;
    let start = split * p.quads_per_split;
    return Place(batch, matrix_of(batch), split, corner.x * TILE_ROWS, corner.y * TILE_QUADS, start,
                 min(start + p.quads_per_split, p.depth_quads));
}

fn row_in(place: Place, row: u32) -> Row {
    return row_at(place.batch * p.rows + min(place.row + row, p.rows - 1u));
}

fn col_in(place: Place, quad: u32) -> u32 {
    return 4u * min(place.quad + quad, p.col_quads - 1u);
}

fn is_in_result(place: Place, row: u32, quad: u32) -> bool { return (place.row + row < p.rows) & (place.quad + quad < p.col_quads); }

fn result_row(place: Place, row: u32) -> u32 {
    return (place.batch * p.rows + min(place.row + row, p.rows - 1u)) * p.splits + place.split;
}

fn result_of(place: Place, row: u32, quad: u32, sum: Value) -> Result {
    return epilogue(result_row(place, row), col_in(place, quad), sum);
}

fn deliver(place: Place, row: u32, quad: u32, sum: Value) {
    if (is_in_result(place, row, quad)) {
        store(result_row(place, row), col_in(place, quad), result_of(place, row, quad, sum));
    }
}
