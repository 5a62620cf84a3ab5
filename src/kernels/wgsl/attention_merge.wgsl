// Joins the splits of an attention kernel, each weighed by how its peak stands to the highest. Each of
// a quad's LANES threads reads one split.

#include attention_split
#include across name=max_across type=f32 combine=max
#include across name=total_across type=f32 combine=plus
#include across name=sum_across type=F combine=add_f

fn run(group: u32, thread: u32, subgroup_size: u32) {
    let slot = group * (THREADS / LANES) + thread / LANES;
    let at = min(slot, p.quads - 1u);
    let row = at / p.quads_per_row;
    let col = 4u * (at % p.quads_per_row);
    let split = thread % LANES;
    // Splits past what the query sees may not have been written.
    let reach = u32(p.position) + (row / p.heads) % p.times + 1u;
    var part = F(LOWEST, 0.0, 0.0, 0.0);
    var part_sum = F();
    if (split < p.splits && split * keys_per_split() < reach) {
        part = statistics(row * p.splits + split, 0u);
        part_sum = sums(row * p.splits + split, col);
    }

    let weight = exp(part.x - max_across(part.x, thread, subgroup_size));
    let total = total_across(part.y * weight, thread, subgroup_size);
    let sum = sum_across(part_sum * weight, thread, subgroup_size);
    if (split == 0u && slot < p.quads) {
        finish(row, col, sum / select(total, p.total_if_masked, total == 0.0));
    }
}
