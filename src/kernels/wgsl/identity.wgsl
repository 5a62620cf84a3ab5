// What a total starts from. An element can count twice in a largest or smallest, so there it serves in
// place of an infinity.
fn start_from(row: u32, col: u32) -> Value {
#if IS_EXTREME
    return x(row, col);
#elif IS_WIDE
    return W(p.identity_low, p.identity_high);
#else
    return Value(p.identity);
#end
}
