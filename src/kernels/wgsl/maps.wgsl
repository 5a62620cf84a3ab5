// Several small maps that do not depend on one another, each in workgroups of its own.

fn run(group: u32, thread: u32) {
#for i MAPS
    let quad${i} = (group - p.map${i}_first_group) * THREADS + thread;
    if (group >= p.map${i}_first_group && quad${i} < p.map${i}_quads) {
        let row = quotient(quad${i}, p.map${i}_quads_per_row);
        let col = 4u * (quad${i} - row * p.map${i}_quads_per_row);
        map${i}_store(row, col, map${i}_epilogue(row, col, F()));
    }
#end
}
