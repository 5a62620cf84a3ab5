// Updates `result` in place. `order` brings equal indices together, so that one thread can take
// all of them, in the order in which they were given. Every tensor stands still along the axis.

fn position(row: u32, col: u32, turn: u32) -> u32 {
    return u32(order_at(order_address(row, col) + turn * p.order_step));
}

fn destination(row: u32, col: u32, turn: u32) -> u32 {
    return u32(index_at(index_address(row, col) + position(row, col, turn) * p.index_step));
}

fn value(row: u32, col: u32, turn: u32) -> ${type} {
    return ${type}(values_at(values_address(row, col) + position(row, col, turn) * p.values_step));
}

#include each_element

fn compute(row: u32, col: u32) {
    let turn = (row * p.cols + col) / p.inner % p.length;
    let own = destination(row, col, turn);
    if (own >= p.size) {
        status[0] = p.bad_index;
        return;
    }
    let address = result_address(row, col) + own * p.result_step;
#if REPLACES
    if (turn + 1u == p.length || destination(row, col, turn + 1u) != own) {
        result_put(address, value(row, col, turn).${element});
    }
#else
    if (turn > 0u && destination(row, col, turn - 1u) == own) {
        return;
    }
    var total = ${type}(result_at(address));
    for (var next = turn; next < p.length && destination(row, col, next) == own; next++) {
        total = ${combine}(total, value(row, col, next));
    }
    result_put(address, total.${element});
#end
}
