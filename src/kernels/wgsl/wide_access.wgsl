// Reads or writes one 64-bit element. A tensor that is held in 32 bits is widened as it is read.

#if narrow
fn ${name}_address(row: u32, col: u32) -> u32 { return ${narrow}_address(row, col); }
fn ${name}_at(address: u32) -> W { return widened_${t}(vec4(${narrow}_at(address))); }
#else
#include address

@group(0) @binding(${binding}) var<storage, ${mode}> data${binding}: array<W>;

fn ${name}_at(address: u32) -> W { return data${binding}[address]; }
#end

#if mode == read
fn ${name}(row: u32, col: u32) -> W { return ${name}_at(${name}_address(row, col)); }
#else
fn ${name}_put(address: u32, value: W) { data${binding}[address] = value; }
fn ${name}(row: u32, col: u32, value: W) { ${name}_put(${name}_address(row, col), value); }
#end
