// Operations that read the same for both 64-bit types. A rank is an unsigned number that compares as its
// element does.

fn are_ordered_${t}(a: W, b: W) -> bool { return is_null(is_nan_${t}(a) | is_nan_${t}(b)); }
fn is_less_${t}(a: W, b: W) -> bool { return are_ordered_${t}(a, b) && is_below(rank_${t}(a), rank_${t}(b)); }

fn eq_${t}(a: W, b: W) -> W { return from_bool(are_ordered_${t}(a, b) && all(rank_${t}(a) == rank_${t}(b))); }
fn ne_${t}(a: W, b: W) -> W { return eq_${t}(a, b) ^ ONE_L; }
fn lt_${t}(a: W, b: W) -> W { return from_bool(is_less_${t}(a, b)); }
fn le_${t}(a: W, b: W) -> W { return from_bool(are_ordered_${t}(a, b) && !is_less_${t}(b, a)); }
fn gt_${t}(a: W, b: W) -> W { return lt_${t}(b, a); }
fn ge_${t}(a: W, b: W) -> W { return le_${t}(b, a); }
fn to_bool_${t}(x: W) -> W { return is_zero_${t}(x) ^ ONE_L; }
fn where_${t}(condition: W, a: W, b: W) -> W { return select(a, b, is_null(condition)); }

fn maximum_${t}(a: W, b: W) -> W { return select(b, a, is_less_${t}(b, a) || !are_ordered_${t}(a, a)); }
fn minimum_${t}(a: W, b: W) -> W { return select(b, a, is_less_${t}(a, b) || !are_ordered_${t}(a, a)); }
fn relu_${t}(x: W) -> W { return maximum_${t}(x, W()); }
