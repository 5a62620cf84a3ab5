// Adds one quad of the shared axis to row `i` of a thread's sums.
#for k 4
#for j QUADS
sum${i}_${j} += a${i}[${k}] * b${k}_${j};
#end
#end
