// The built-in operators on integers, signed or not. The build script adds `Value`, `Signed` and `from_words`.

import package::job::job;

// A sum has a kernel of its own. The other operators share one, since memory is slower than the choice among them.
override IS_SUM: bool;

fn identity() -> Value {
    return select(from_words(job.identity), Value(), IS_SUM);
}

fn combine(a: Value, b: Value) -> Value {
    if IS_SUM {
        return a + b;
    }
    switch job.operation {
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
