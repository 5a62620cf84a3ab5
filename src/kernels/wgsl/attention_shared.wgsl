// Brings KEY_BLOCK keys or values into the tile of attention_units.wgsl, as halves. A thread has one quad of
// columns, and notes how large they get.

const ${name}_ROWS = THREADS / ${lanes}u;

var<private> ${name}_fetched: array<${name}_Bits, ${loads}>;
#if is_half
var<private> ${name}_peak: Halves;
#else
var<private> ${name}_peak: F;
#end

fn fetch_${name}(share: Share, first_key: u32, thread: u32) {
    let quad = thread % ${lanes}u;
#for i ${loads}
    let key${i} = first_key + thread / ${lanes}u + ${i}u * ${name}_ROWS;
    ${name}_fetched[${i}] = ${name}_Bits();
    if ((key${i} < share.end) & (4u * quad < ${width})) {
        ${name}_fetched[${i}] = ${name}_fetch(${name}_start_of(share.heads, key${i}), 4u * quad);
    }
#end
}

fn store_shared_${name}(thread: u32) {
    let quad = thread % ${lanes}u;
#for i ${loads}
    {
        let row = thread / ${lanes}u + ${i}u * ${name}_ROWS;
#if is_half
        let halves = Split(Halves(${name}_decode(${name}_fetched[${i}])), Halves());
        let sizes = abs(halves.rounded);
#else
        var x = ${name}_decode(${name}_fetched[${i}]) * GUESS;
#if IS_RAGGED
        x = select(F(), x, 4u * quad + COMPONENTS < U(${width}));
#end
        let halves = halves_of(x);
        let sizes = abs(x);
#end
        ${name}_peak = max(${name}_peak, sizes);
#if name == v
        let largest = f32(max(max(sizes.x, sizes.y), max(sizes.z, sizes.w)));
        is_in_doubt |= (largest > 0.0) & (largest < LEAST_VALUE);
#end
        if ((row < KEY_BLOCK) & (quad < ${quads})) {
            tile[row * PITCH + ${start} + quad] = halves.rounded;
#if IS_PRECISE
            tile[row * PITCH + ${start} + quad + RESTS] = halves.rest;
#end
        }
    }
#end
}
