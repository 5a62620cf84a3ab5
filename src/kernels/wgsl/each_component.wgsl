// Applies a function of single floats to four components. A loop keeps the shader small.

#if takes_two
fn ${name}_f(a: F, b: F) -> F {
#else
fn ${name}_f(a: F) -> F {
#end
    var values = F();
    for (var c = 0u; c < 4u; c++) {
#if takes_two
        values = select(values, F(${name}_of(a[c], b[c])), COMPONENTS == U(c));
#else
        values = select(values, F(${name}_of(a[c])), COMPONENTS == U(c));
#end
    }
    return values;
}
