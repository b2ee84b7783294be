// The module `monoid` for the built-in operators. The build script adds `integers.wgsl` or `floats.wgsl`, and the
// declarations of `Value`, `Signed` and `from_words`.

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
    return operate(job.operation, a, b);
}
