// Flash decoding: attention for a few queries, whose time is all in waiting for memory. So a thread asks for all that
// it needs at once: one quad of KEYS keys and values. Each team of LANES threads keeps a softmax of its
// own, and the teams meet only at the end.

const QUERIES = 4u;
const TEAMS = THREADS / LANES;

var<workgroup> peaks: array<F, TEAMS>;
var<workgroup> totals: array<F, TEAMS>;
var<workgroup> partial_sums: array<F, THREADS * QUERIES>;

#include attention_place
#include across name=sum_across type=F combine=add_f

fn join_teams(share: Share, query: u32, quad: u32) {
    var peak = LEAST_PEAK;
    for (var team = 0u; team < TEAMS; team++) {
        peak = max(peak, peaks[team][query]);
    }
    var sum = F();
    var total = 0.0;
    for (var team = 0u; team < TEAMS; team++) {
        let weight = exp(peaks[team][query] - peak);
        sum += weight * partial_sums[query * THREADS + team * LANES + quad];
        total += weight * totals[team][query];
    }
    deliver(row_of(share.heads, queries_from(share.heads, query)).x, share.split, quad, sum, peak, total);
}

fn run(group: u32, thread: u32, subgroup_size: u32) {
    let share = share_of(group, thread);
    let heads = share.heads;
    if (share.is_idle) {
        return;
    }
    let team = thread / LANES;
    let quad = thread % LANES;
    let key_quad = min(quad, KEY_QUADS - 1u);
    let queries = queries_from(heads, 0u);
    let rows = row_of(heads, queries);
    var peak = F(LEAST_PEAK);
    var total = F();
#for c 4
    let query${c} = within_width(q(rows[${c}], 4u * key_quad), key_quad);
    var sum${c} = F();
#end

    for (var first = share.start; first < share.end; first += KEYS * TEAMS) {
#for i KEYS
        let key${i} = first + ${i}u * TEAMS + team;
        let part${i} = key_at(heads, min(key${i}, share.end - 1u), key_quad);
        let value${i} = value_at(heads, min(key${i}, share.end - 1u), min(quad, VALUE_QUADS - 1u));
#end
        let old_peak = peak;
#for i KEYS
        let dots${i} = F(dot(part${i}, query0), dot(part${i}, query1), dot(part${i}, query2), dot(part${i}, query3));
        let product${i} = sum_across(select(F(), dots${i}, quad < KEY_QUADS), thread, subgroup_size);
        let score${i} = masked(capped(product${i} * p.scale), heads, queries, key${i}, share.end);
        peak = max(peak, score${i});
#end
        let decay = exp(old_peak - peak);
        total *= decay;
#for c 4
        sum${c} *= decay[${c}];
#end
#for i KEYS
        let weight${i} = exp(score${i} - peak);
        total += weight${i};
#for c 4
        sum${c} += weight${i}[${c}] * value${i};
#end
#end
    }

    if (quad == 0u) {
        peaks[team] = peak;
        totals[team] = total;
    }
#for c 4
    partial_sums[${c}u * THREADS + thread] = sum${c};
#end
    workgroupBarrier();
    if (team < QUERIES && quad < VALUE_QUADS && heads.first + team < p.queries) {
        join_teams(share, team, quad);
    }
}
