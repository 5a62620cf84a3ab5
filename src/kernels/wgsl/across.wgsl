// Combines a value across LANES threads that lie SPREAD apart, and gives each of them the result.
// Every thread of the workgroup must call it.

#if EXCHANGES
var<workgroup> ${name}_exchange: array<${type}, THREADS>;
#end

fn ${name}(value: ${type}, thread: u32) -> ${type} {
    var total = value;
#for step SHUFFLES
    total = ${combine}(total, subgroupShuffleXor(total, SPREAD << ${step}u));
#end
#for step EXCHANGES
    ${name}_exchange[thread] = total;
    workgroupBarrier();
    total = ${combine}(total, ${name}_exchange[thread ^ (SPREAD << (SHUFFLES + ${step}u))]);
    workgroupBarrier();
#end
    return total;
}
