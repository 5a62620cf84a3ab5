// The gated delta rule. Each column of a head's state evolves alone, so a team of LANES threads keeps
// four columns in registers from the first token to the last. Each thread has QUADS quads of their rows.

#include across name=sum_across type=F combine=add_f

// Of a row of keys, queries or decays: the quad that starts at `first`, with zeros past the end.
fn inside(quad: F, first: u32) -> F { return select(F(), quad, first + COMPONENTS < U(p.depth)); }

fn run(group: u32, thread: u32, subgroup_size: u32) {
    let slot = group * (THREADS / LANES) + thread / LANES;
    let is_live = slot < p.slots;
    let head = min(slot, p.slots - 1u) / p.col_quads;
    let col = 4u * (slot % p.col_quads);
    let first_output = head * (p.sharers * p.length + p.depth);
    let first_state = first_output + p.sharers * p.length;

#for i QUADS
    let first${i} = 4u * (${i}u * LANES + thread % LANES);
    let read${i} = select(0u, first${i}, first${i} < p.depth);
#for k 4
    var state${i}_${k} = F();
    if (first${i} + ${k}u < p.depth) {
        state${i}_${k} = initial(head * p.depth + first${i} + ${k}u, col);
    }
#end
#end

    for (var time = 0u; time < p.length; time++) {
        let token = head * p.length + time;
        let value = values(token, col);
        let rate = rates(token, 0u).x;
        var recalled = F();
#for i QUADS
        let key${i} = inside(keys(token, read${i}), first${i});
        let decay${i} = inside(decays(token, read${i}), first${i});
#for k 4
        state${i}_${k} *= decay${i}[${k}];
        recalled += state${i}_${k} * key${i}[${k}];
#end
#end
        let delta = (value - sum_across(recalled, thread, subgroup_size)) * rate;
#for i QUADS
#for k 4
        state${i}_${k} += key${i}[${k}] * delta;
#end
#end

        for (var sharer = 0u; sharer < p.sharers; sharer++) {
            var sum = F();
#for i QUADS
            let query${i} = inside(queries((head * p.sharers + sharer) * p.length + time, read${i}), first${i});
#for k 4
            sum += state${i}_${k} * query${i}[${k}];
#end
#end
            let total = sum_across(sum, thread, subgroup_size);
            if (is_live && thread % LANES == 0u) {
                finish(first_output + sharer * p.length + time, col, total);
            }
        }
    }

#for i QUADS
#for k 4
    if (is_live && first${i} + ${k}u < p.depth) {
        finish(first_state + first${i} + ${k}u, col, state${i}_${k});
    }
#end
#end
}
