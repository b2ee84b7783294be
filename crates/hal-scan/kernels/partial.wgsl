// The fold of a run of items, which is all that one run needs to know of those before it.

import package::job::{HAS_HEADS, HAS_VALUES};
import package::monoid::{Value, combine, identity};

struct Partial {
    // The fold of the items from the run's last head on, or of all if it has none.
    value: Value,
    // How many of its items start a segment, or are selected.
    heads: u32,
}

fn neutral() -> Partial {
    return Partial(identity(), 0);
}

fn join(earlier: Partial, later: Partial) -> Partial {
    var both = later;
    if HAS_HEADS {
        both.heads += earlier.heads;
    }
    if HAS_VALUES && (!HAS_HEADS || later.heads == 0) {
        both.value = combine(earlier.value, later.value);
    }
    return both;
}
