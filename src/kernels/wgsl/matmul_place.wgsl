// The part of a product that falls to one workgroup: a tile of the result, over one split of the shared
// axis.

const TILE_ROWS = THREADS_Y * ROWS;
const TILE_QUADS = THREADS_X * QUADS;

struct Place {
    batch: u32,
    split: u32,
    row: u32,
    quad: u32,
    start: u32, // in quads of the shared axis
    end: u32,
}

fn place_of(group: u32) -> Place {
    let layer = group / (p.row_tiles * p.col_tiles);
    let split = layer % p.splits;
    let start = split * p.quads_per_split;
    return Place(layer / p.splits, split, (group % p.row_tiles) * TILE_ROWS, ((group / p.row_tiles) % p.col_tiles) * TILE_QUADS,
                 start, min(start + p.quads_per_split, p.depth_quads));
}

fn row_in(place: Place, row: u32) -> Row {
    return row_at(place.batch * p.rows + min(place.row + row, p.rows - 1u));
}

fn col_in(place: Place, quad: u32) -> u32 {
    return 4u * min(place.quad + quad, p.col_quads - 1u);
}

fn deliver(place: Place, row: u32, quad: u32, sum: Value) {
    if ((place.row + row < p.rows) & (place.quad + quad < p.col_quads)) {
        finish((place.batch * p.rows + place.row + row) * p.splits + place.split, 4u * (place.quad + quad), sum);
    }
}
