// A barrier in a loop that turns once. NVIDIA's compiler moves loads across a plain one, to just before
// their use, and unrolls the loop around it eight times.
fn fence() {
    var turns = 0u;
    loop {
        workgroupBarrier();
        turns++;
        if (turns > p.zero) {
            break;
        }
    }
}
