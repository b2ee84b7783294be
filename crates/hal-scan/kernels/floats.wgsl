// The built-in operators on floats. The build script adds `Value` and `from_words`.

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
    // Every fold starts from the identity, so `a` is never NaN. A `b` that is NaN loses the comparison.
    switch job.operation {
        case 1: { return a * b; }
        case 2: { return select(a, b, b < a); }
        default: { return select(a, b, b > a); }
    }
}
