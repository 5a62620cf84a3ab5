// Adds one K-block to a subgroup's sums, and puts the next in shared memory.
#if IS_PRECISE
#for k FRAGMENTS_K
#for j FRAGMENTS_X
let b_at${k}_${j} = right_corner + ${k}u * SIZE * RIGHT_PITCH + ${j}u * SIZE_QUADS;
let b${k}_${j} = right_fragment(b_at${k}_${j}, RIGHT_PITCH);
#end
#for i FRAGMENTS_Y
let a_at${k}_${i} = left_corner + ${i}u * STEP + ${k}u * SIZE_QUADS;
let a${k}_${i} = left_fragment(a_at${k}_${i}, LEFT_PITCH);
#end
#end
#if FETCHES_FIRST == 0
fetched = fetch(place, quad, thread);
#end
#for i FRAGMENTS_Y
#for j FRAGMENTS_X
var part${i}_${j} = Sums();
#end
#end
#for k FRAGMENTS_K
#for i FRAGMENTS_Y
let a_rest${k}_${i} = left_fragment(a_at${k}_${i} + RESTS, LEFT_PITCH);
#for j FRAGMENTS_X
part${i}_${j} = multiply_add(a_rest${k}_${i}, b${k}_${j}, part${i}_${j});
#end
#end
#if RIGHT_HAS_REST
#for j FRAGMENTS_X
let b_rest${k}_${j} = right_fragment(b_at${k}_${j} + RESTS, RIGHT_PITCH);
#for i FRAGMENTS_Y
part${i}_${j} = multiply_add(a${k}_${i}, b_rest${k}_${j}, part${i}_${j});
#end
#end
#end
#end

// The last products come from registers, and keep the units busy while the threads split operands.
fence();
store_shared(fetched, place, quad, thread, attempt);
#for i FRAGMENTS_Y
#for j FRAGMENTS_X
part${i}_${j} = part${i}_${j} * (1.0 / REST_SCALE);
#for k FRAGMENTS_K
part${i}_${j} = multiply_add(a${k}_${i}, b${k}_${j}, part${i}_${j});
#end
sums${i}_${j} = sums${i}_${j} + part${i}_${j};
#end
#end
#else
fetched = fetch(place, quad, thread);
#for k FRAGMENTS_K
#for j FRAGMENTS_X
let b${k}_${j} = right_fragment(right_corner + ${k}u * SIZE * RIGHT_PITCH + ${j}u * SIZE_QUADS, RIGHT_PITCH);
#end
#for i FRAGMENTS_Y
let a${k}_${i} = left_fragment(left_corner + ${i}u * STEP + ${k}u * SIZE_QUADS, LEFT_PITCH);
#for j FRAGMENTS_X
sums${i}_${j} = multiply_add(a${k}_${i}, b${k}_${j}, sums${i}_${j});
#end
#end
#end
workgroupBarrier();
if (quad < place.end) {
    store_shared(fetched, place, quad, thread, attempt);
}
#end
