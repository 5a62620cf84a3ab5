// Threefry-2x32 with 20 rounds, from "Parallel Random Numbers: As Easy as 1, 2, 3" (Salmon, Moraes,
// Dror and Shaw, 2011). Unlike Philox, it needs no 64-bit product.

struct Words { a: U, b: U }

fn threefry_round(x: Words, turn: u32) -> Words {
    let sum = x.a + x.b;
    return Words(sum, ((x.b << U(turn)) | (x.b >> U(32u - turn))) ^ sum);
}

fn threefry_rounds(x: Words, turns: U, key_a: U, key_b: U) -> Words {
    let half = threefry_round(threefry_round(x, turns.x), turns.y);
    let mixed = threefry_round(threefry_round(half, turns.z), turns.w);
    return Words(mixed.a + key_a, mixed.b + key_b);
}

// The first word of the result, for a counter whose second word is 0.
fn threefry(key0: U, key1: U, counter: U) -> U {
    const EVEN = U(13u, 15u, 26u, 6u);
    const ODD = U(17u, 29u, 16u, 24u);
    let key2 = key0 ^ key1 ^ U(0x1bd11bdau);
    var x = threefry_rounds(Words(counter + key0, key1), EVEN, key1, key2 + 1u);
    x = threefry_rounds(x, ODD, key2, key0 + 2u);
    x = threefry_rounds(x, EVEN, key0, key1 + 3u);
    x = threefry_rounds(x, ODD, key1, key2 + 4u);
    return threefry_rounds(x, EVEN, key2, key0 + 5u).a;
}

// Between 0 and 1, and never either.
fn uniform_i(key0: I, key1: I, counter: I) -> F {
    return (F(threefry(U(key0), U(key1), U(counter)) >> U(9u)) + 0.5) * 0x1p-23f;
}
