// The other operators on integers, signed or not, as `element.rs` numbers them.
fn operate(operation: u32, a: Value, b: Value) -> Value {
    switch operation {
        case 1: { return a * b; }
        case 2: { return min(a, b); }
        case 3: { return max(a, b); }
        case 4: { return a & b; }
        case 5: { return a | b; }
        case 6: { return a ^ b; }
        case 7: { return Value(min(Signed(a), Signed(b))); }
        default: { return Value(max(Signed(a), Signed(b))); }
    }
}
