// Adds one stage to a subgroup's sums.
#for k FRAGMENTS_K
#for j FRAGMENTS_X
let b_at${k}_${j} = right_corner + ${k}u * SIZE * RIGHT_PITCH + ${j}u * SIZE_QUADS;
#end
#for i FRAGMENTS_Y
let a_at${i}_${k} = left_corner + ${i}u * SIZE * LEFT_PITCH + ${k}u * SIZE_QUADS;
#end
#end

#if IS_PRECISE
#for k FRAGMENTS_K
#for j FRAGMENTS_X
let b${k}_${j} = coopLoadT<Right>(&tile[b_at${k}_${j}], RIGHT_PITCH);
let b_rest${k}_${j} = coopLoadT<Right>(&tile[b_at${k}_${j} + REMAINDERS], RIGHT_PITCH);
#end
#end
#for i FRAGMENTS_Y
#for k FRAGMENTS_K
let a${i}_${k} = coopLoadT<Left>(&tile[a_at${i}_${k}], LEFT_PITCH);
let a_rest${i}_${k} = coopLoadT<Left>(&tile[a_at${i}_${k} + REMAINDERS], LEFT_PITCH);
#end
#for j FRAGMENTS_X
var part${i}_${j} = Sums();
#for k FRAGMENTS_K
part${i}_${j} = coopMultiplyAdd(a_rest${i}_${k}, b${k}_${j}, part${i}_${j});
part${i}_${j} = coopMultiplyAdd(a${i}_${k}, b_rest${k}_${j}, part${i}_${j});
#end
part${i}_${j} = part${i}_${j} * 0x1p-11f;
#for k FRAGMENTS_K
part${i}_${j} = coopMultiplyAdd(a${i}_${k}, b${k}_${j}, part${i}_${j});
#end
sums${i}_${j} = sums${i}_${j} + part${i}_${j};
#end
#end
#else
#for k FRAGMENTS_K
#for j FRAGMENTS_X
let b${k}_${j} = coopLoadT<Right>(&tile[b_at${k}_${j}], RIGHT_PITCH);
#end
#for i FRAGMENTS_Y
let a${i}_${k} = coopLoadT<Left>(&tile[a_at${i}_${k}], LEFT_PITCH);
#for j FRAGMENTS_X
sums${i}_${j} = coopMultiplyAdd(a${i}_${k}, b${k}_${j}, sums${i}_${j});
#end
#end
#end
#end
