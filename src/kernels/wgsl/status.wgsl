// Where a kernel reports a fault, for the host to read on the receipt.

@group(0) @binding(${binding}) var<storage, read_write> status: array<u32>;
