// A team of LANES threads takes one unit of ROWS sequences, and keeps its gates in the components of a vector.
// `history` has the hidden state after each step, and then an LSTM's cell.

#include across name=sum_across type=F combine=add_f

fn hidden_quad(time: u32, sequence: u32, first: u32) -> F {
    let units = min(first + COMPONENTS, U(p.width - 1u));
    var hidden: F;
    if (time == 0u) {
#for c 4
        hidden[${c}] = initial(sequence, units[${c}]).x;
#end
    } else {
#for c 4
        hidden[${c}] = history_at(history_address((time - 1u) * p.batch + sequence, units[${c}]));
#end
    }
    return hidden;
}

// What a unit needs besides its sums. A step's time is all in waiting for memory, so this is asked for first.
struct Own {
    given: F,
    before: f32, // an LSTM's cell, or else the hidden state
}

fn fetch_own(time: u32, sequence: u32, unit: u32) -> Own {
    var own: Own;
#for gate GATES
    own.given[${gate}] = projected(time * p.batch + sequence, ${gate}u * p.width + unit).x;
#end
#if cell == lstm
    let first = initial(p.batch + sequence, unit).x;
    let row = p.length;
#else
    let first = initial(sequence, unit).x;
    let row = max(time, 1u) - 1u;
#end
    own.before = select(history_at(history_address(row * p.batch + sequence, unit)), first, time == 0u);
    return own;
}

fn advance(time: u32, sequence: u32, unit: u32, own: Own, recalled: F) {
    let row = time * p.batch + sequence;
    let gates = own.given + recalled;
#if cell == lstm
    let open = sigmoid_f(gates);
    let cell = open.y * own.before + open.x * tanh_f(gates).z;
    history_put(history_address(p.length * p.batch + sequence, unit), cell);
    history(row, unit, open.w * tanh_f(F(cell)));
#elif cell == gru
    let open = sigmoid_f(gates);
    let fresh = tanh_f(F(own.given.z + open.x * (recalled.z + bias(0u, unit).x)));
    history(row, unit, fresh + open.y * (own.before - fresh));
#else
    history(row, unit, ${cell}_f(gates));
#end
}

fn run(group: u32, thread: u32, subgroup_size: u32) {
    let slot = group % p.unit_groups * (THREADS / LANES) + thread / LANES;
    let unit = min(slot, p.width - 1u);
    let first_sequence = group / p.unit_groups * ROWS;
    for (var time = p.part * STEPS; time < min((p.part + 1u) * STEPS, p.length); time++) {
#for r ROWS
        let sequence${r} = min(first_sequence + ${r}u, p.batch - 1u);
        let own${r} = fetch_own(time, sequence${r}, unit);
        var sums${r} = F();
#end
        for (var start = 4u * (thread % LANES); start < p.width; start += 4u * LANES * QUADS) {
#for i QUADS
            let first${i} = start + 4u * LANES * ${i}u;
#for gate GATES
            let weights${i}_${gate} = weights(${gate}u * p.width + unit, min(first${i}, (p.width - 1u) & ~3u));
#end
#end
#for r ROWS
#for i QUADS
            let hidden${r}_${i} = hidden_quad(time, sequence${r}, first${i});
#end
#for i QUADS
#for gate GATES
            sums${r}[${gate}] += dot(select(F(), weights${i}_${gate} * hidden${r}_${i}, first${i} + COMPONENTS < U(p.width)), F(1.0));
#end
#end
#end
        }
#for r ROWS
        let recalled${r} = sum_across(sums${r}, thread, subgroup_size);
        if (thread % LANES == 0u && slot < p.width && first_sequence + ${r}u < p.batch) {
            advance(time, first_sequence + ${r}u, unit, own${r}, recalled${r});
        }
#end
#if STEPS != 1
        storageBarrier();
#end
    }
}
