// Splits share the keys that are there, in whole rounds, so that a long cache costs nothing until it fills.

fn keys_per_split() -> u32 {
#if IS_CAUSAL
    let filled = min(u32(p.position) + p.times, p.keys);
    return (filled + p.splits * p.keys_per_round - 1u) / (p.splits * p.keys_per_round) * p.keys_per_round;
#else
    return p.keys_per_split;
#end
}
