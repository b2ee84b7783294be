// The other operators on floats, as `element.rs` numbers them.
fn operate(operation: u32, a: Value, b: Value) -> Value {
    // Every fold starts from the identity, so `a` is never NaN. A `b` that is NaN loses the comparison.
    switch operation {
        case 1: { return a * b; }
        case 2: { return select(a, b, b < a); }
        default: { return select(a, b, b > a); }
    }
}
