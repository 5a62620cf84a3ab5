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
    // What subgroups cannot reach goes through workgroup memory, up to eight ways at a time.
#for step EXCHANGES
    {
        const DONE = (1u << SHUFFLES) << (3u * ${step}u);
        const WAYS = min(LANES / DONE, 8u);
        let first = thread & ~((WAYS - 1u) * DONE * SPREAD);
        ${name}_exchange[thread] = total;
        workgroupBarrier();
        total = ${name}_exchange[first];
        for (var way = 1u; way < WAYS; way++) {
            total = ${combine}(total, ${name}_exchange[first + way * DONE * SPREAD]);
        }
        workgroupBarrier();
    }
#end
    return total;
}
