//! Version 1 did not store how much private memory a kernel uses, so its OpenCL C is read for that.

use std::collections::HashMap;

/// The bytes of a thread's arrays, where each call has its own.
pub(super) fn private_bytes(text: &str) -> u64 {
    // A function starts at the margin, after those that it calls, and the kernel is the last one.
    let mut totals = HashMap::<&str, u64>::new();
    let mut name = "";
    let mut total = 0u64;
    for line in text.lines() {
        let mut before_brackets =
            line.split_inclusive('(').filter_map(|part| part.strip_suffix('('));
        if line.starts_with("static ") || line.starts_with("void ") {
            totals.insert(name, total);
            name = before_brackets.next_back().map_or("", last_identifier);
            total = 0;
        } else if line.starts_with(' ') {
            let callees = before_brackets.map(last_identifier).filter(|name| !name.is_empty());
            let amounts =
                callees.filter_map(|callee| totals.get(callee).copied()).chain(array_bytes(line));
            total = amounts.fold(total, u64::saturating_add);
        }
    }
    total
}

fn last_identifier(text: &str) -> &str {
    text.rsplit(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_')
        .next()
        .unwrap_or("")
}

/// The size of the array that a line such as `    float table_[512];` declares.
fn array_bytes(line: &str) -> Option<u64> {
    let (ty, declarator) = line.trim_start().split_once(' ')?;
    let element_bytes = match ty {
        "bool" | "int" | "uint" | "float" => 4,
        "long" | "ulong" | "double" => 8,
        _ => return None,
    };
    let (_, length) = declarator.strip_suffix("];")?.split_once('[')?;
    length.parse::<u64>().ok()?.checked_mul(element_bytes)
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_call_counts_its_arrays() {
        let text = "\
__constant uint table_[3] = {
    1u, 2u, 3u,
};

static __attribute__((always_inline)) uint look_up_(
    const uint index_
) {
    uint table_1[1000];
    return table_1[index_];
}

__kernel __attribute__((reqd_work_group_size(1, 1, 1)))
void main_(__global uint* out_) {
    __local float tile_[64];
    double own_[100];
    const uint t1 = look_up_(out_[1]);
    const uint t2 = look_up_((uint)own_[t1]);
}
";
        assert_eq!(super::private_bytes(text), 2 * 4000 + 800);
    }
}
