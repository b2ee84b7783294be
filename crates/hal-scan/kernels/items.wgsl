// Reading items and writing results, in the three forms and for the three kinds.

import package::job::*;
import package::monoid::{Value, combine, identity};
import package::partial::{Partial, neutral};

@group(0) @binding(0) var<storage> input: array<Value>;
// Where it is not zero, a segment starts or a record is selected.
@group(0) @binding(1) var<storage> flags: array<u32>;
@group(0) @binding(2) var<storage, read_write> output: array<Value>;

// An item that exists.
fn read(index: u32) -> Partial {
    var item = neutral();
    if HAS_HEADS {
        item.heads = u32((flags[index] != 0) | (KIND == SEGMENTED && index == 0));
    }
    if KIND == SEGMENTED {
        // A segment's fold starts from the identity too, so that one of NaN alone has the least of no numbers.
        item.value = combine(identity(), input[index]);
    } else if KIND == PLAIN {
        item.value = input[index];
    }
    return item;
}

// Whether an item's result has no place of its own, but follows those before it.
fn compacts() -> bool {
    return KIND == SELECT || job.form == TOTALS;
}

// An item's result, from the folds up to it and with it. If that is compacted, its `heads` is its place counted
// from one, or zero if it has none. The head of each segment gives the total of the segment before.
fn result_of(before: Partial, item: Partial, after: Partial) -> Partial {
    let is_head = HAS_HEADS && item.heads != 0;
    if KIND == SELECT {
        return Partial(item.value, select(0, after.heads, is_head));
    }
    var result = Partial(before.value, select(0, before.heads, is_head));
    if job.form == INCLUSIVE {
        result.value = after.value;
    } else if job.form == EXCLUSIVE && is_head {
        result.value = identity();
    }
    return result;
}

fn write_total(place: u32, total: Value) {
    if place < arrayLength(&output) {
        output[place] = total;
    }
}

fn write(index: u32, result: Partial) {
    if !HAS_HEADS || !compacts() {
        output[index] = result.value;
    } else if result.heads != 0 && KIND == SEGMENTED {
        write_total(result.heads - 1, result.value);
    } else if result.heads != 0 {
        for (var word = 0u; word < job.record_words; word++) {
            write_total((result.heads - 1) * job.record_words + word, input[index * job.record_words + word]);
        }
    }
}
