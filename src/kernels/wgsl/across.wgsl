// Combines a value across LANES threads that lie SPREAD apart, and gives each of them the result.
// Every thread of the workgroup must call it. Only a shader knows the size of its subgroups, but to the
// driver's compiler that is a constant, so the branches on it cost nothing. One can borrow the
// workgroup memory of another, its `lender`.

#if lender
#set owner ${lender}
#elif EXCHANGES
#set owner ${name}
var<workgroup> ${owner}_exchange: array<${type}, THREADS>;
#end

fn ${name}(value: ${type}, thread: u32, subgroup_size: u32) -> ${type} {
    var total = value;
#for step SHUFFLES
    if ((SPREAD << ${step}u) < subgroup_size) {
        total = ${combine}(total, subgroupShuffleXor(total, SPREAD << ${step}u));
    }
#end
    // What subgroups cannot reach goes through workgroup memory, up to eight ways at a time.
#for step EXCHANGES
    let distance${step} = max(SPREAD, subgroup_size) << (3u * ${step}u);
    if (distance${step} < LANES * SPREAD) {
        let ways = min(LANES * SPREAD / distance${step}, 8u);
        let first = thread & ~((ways - 1u) * distance${step});
        ${owner}_exchange[thread] = total;
        workgroupBarrier();
        total = ${owner}_exchange[first];
#for way 7
        if (${way}u + 1u < ways) {
            total = ${combine}(total, ${owner}_exchange[first + (${way}u + 1u) * distance${step}]);
        }
#end
        workgroupBarrier();
    }
#end
    return total;
}
