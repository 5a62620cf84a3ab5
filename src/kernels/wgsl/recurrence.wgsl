// A team of LANES threads takes one unit of ROWS sequences, and keeps its gates in the lanes of a vector.
// `history` has the hidden state after each step, and then an LSTM's cell.

#include across name=sum_across type=F combine=add_f

fn hidden_before(time: u32, sequence: u32, unit: u32) -> f32 {
    if (time == 0u) {
        return initial(sequence, unit).x;
    }
    return history_at(history_address((time - 1u) * p.batch + sequence, unit));
}

fn hidden_quad(time: u32, sequence: u32, first: u32) -> F {
    let units = min(first + LANE_INDICES, U(p.width - 1u));
    return F(
#for lane 4
        hidden_before(time, sequence, units[${lane}]),
#end
    );
}

fn advance(time: u32, sequence: u32, unit: u32, recalled: F) {
    let row = time * p.batch + sequence;
    var given = F();
#for gate GATES
    given[${gate}] = projected(row, ${gate}u * p.width + unit).x;
#end
    let gates = given + recalled;
#if cell == lstm
    let cell_at = history_address(p.length * p.batch + sequence, unit);
    let open = sigmoid_f(gates);
    var cell = initial(p.batch + sequence, unit).x;
    if (time > 0u) {
        cell = history_at(cell_at);
    }
    cell = open.y * cell + open.x * tanh_f(gates).z;
    history_put(cell_at, cell);
    history(row, unit, open.w * tanh_f(F(cell)));
#elif cell == gru
    let open = sigmoid_f(gates);
    let fresh = tanh_f(F(given.z + open.x * (recalled.z + bias(0u, unit).x)));
    history(row, unit, fresh + open.y * (hidden_before(time, sequence, unit) - fresh));
#else
    history(row, unit, ${cell}_f(gates));
#end
}

fn run(group: u32, thread: u32, subgroup_size: u32) {
    let own = group % p.unit_groups * (THREADS / LANES) + thread / LANES;
    let unit = min(own, p.width - 1u);
    let first_sequence = group / p.unit_groups * ROWS;
    for (var time = p.part * STEPS; time < min((p.part + 1u) * STEPS, p.length); time++) {
#for r ROWS
        var sums${r} = F();
#end
        for (var first = 4u * (thread % LANES); first < p.width; first += 4u * LANES) {
            let is_inside = first + LANE_INDICES < U(p.width);
#for gate GATES
            let weights${gate} = weights(${gate}u * p.width + unit, first);
#end
#for r ROWS
            let hidden${r} = hidden_quad(time, min(first_sequence + ${r}u, p.batch - 1u), first);
#for gate GATES
            sums${r}[${gate}] += dot(select(F(), weights${gate} * hidden${r}, is_inside), F(1.0));
#end
#end
        }
#for r ROWS
        let recalled${r} = sum_across(sums${r}, thread, subgroup_size);
        if (thread % LANES == 0u && own < p.width && first_sequence + ${r}u < p.batch) {
            advance(time, first_sequence + ${r}u, unit, recalled${r});
        }
#end
#if STEPS != 1
        storageBarrier();
#end
    }
}
