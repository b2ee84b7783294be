//! Each rule, with a kernel that breaks it.

use super::verify;
use crate::ir::Kernel;

const MEMORIES: &str = r#"
    @out = storage(read_write) argument(0) stride(4) element(u32)
    @in = storage(read) argument(1) bytes(16)
    @n = immediate argument(2) bytes(8)
    @tile = workgroup f32x4[4]
    @mine = private u32[2]
    @picture = image(2d, f32) argument(3)
    fn twice(%n: u32) -> (u32) { return %n }"#;

fn violation(text: &str) -> String {
    verify(&text.parse::<Kernel>().unwrap()).err().map_or(String::new(), |it| it.to_string())
}

/// The statements of a body are separated by semicolons here, to keep the table short.
fn violation_in_body(body: &str) -> String {
    violation(&format!("{MEMORIES} fn main() locals(@mine) {{\n{}\n}}", body.replace(';', "\n")))
}

#[test]
fn a_violation_names_the_statement() {
    assert_eq!(violation_in_body("%t: u32 = local_id.x; store @mine[4] align 4, %t"), "");
    assert_eq!(
        violation_in_body("%t: u32 = local_id.x; store @mine[8] align 4, %t"),
        "fn main, `store @mine[8] align 4, %t`: a fixed address lies within its memory"
    );
}

#[test]
fn each_rule_of_statements_is_enforced() {
    let table = [
        ("%a: u32 = local_id.x; %a: u32 = local_id.y", "defined once"),
        ("if true { %a: u32 = local_id.x }; %b: u32 = not %a", "in its scope"),
        ("loop { %a: bool = not true; break }; if %a {}", "in its scope"),
        ("%a: u32x5 = splat 1u32", "two to four lanes"),
        ("%a: u32 = add 1u32, 1i32", "types that it is defined for"),
        ("%a: f16 = sin 1.0f16", "types that it is defined for"),
        ("%a: i32 = convert 1u32", "types that it is defined for"),
        ("%a: u32 = length @in", "types that it is defined for"),
        ("%a: u32x2 = splat 1u32; %b: u32 = extract.2 %a", "types that it is defined for"),
        ("%a: u32x2 = splat 1u32; %b: u32x2 = add %a, 1u32", "one shape"),
        (
            "%a: left<f32, 2, 3> = splat 0.0f32; %b: right<f32, 2, 2> = splat 0.0f32;
             %c: accumulator<f32, 2, 2> = splat 0.0f32; %d: accumulator<f32, 2, 2> = matrix_multiply_add %a, %b, %c",
            "types that it is defined for",
        ),
        ("%a: u32 = subgroup.exclusive.min 1u32", "types that it is defined for"),
        ("%a: f32 = load @out[0] align 4", "a type that its memory holds"),
        ("%a: u32x2 = load @mine[0] align 8", "a type that its memory holds"),
        ("%a: u32 = load @in[2] align 4", "aligned to its scalars"),
        ("%a: u32 = load @out[1u32 * 6] align 4", "aligned to its scalars"),
        ("%a: f32x4 = load @tile[8] align 16", "that the address has"),
        ("%a: u32 = load @out[1i32 * 4] align 4", "an index is a `u32`"),
        ("%a: u32 = load @out[0] align 4 when 1u32", "a guard is a `bool`"),
        ("%a: u32 = load @n[1u32 * 4] align 4", "fixed offsets"),
        ("store @in[0] align 4, 1u32", "only writable memory"),
        ("%a: u32 = atomic.add @mine[0] align 4, 1u32", "that threads share"),
        ("%a: u32 = atomic.compare_exchange @out[0] align 4, 1u32", "an atomic has the operands"),
        ("image.write @picture, 0u32, 0u32", "suits its image"),
        ("%a: f32x4 = image.fetch @picture, 0u32", "its coordinates first"),
        ("%a: u32 = call twice(1i32)", "what its callee takes"),
        ("call twice(1u32)", "what its callee returns"),
        ("if 1u32 {}", "a condition is a `bool`"),
        ("switch 1u32 { case 1u32 {} }", "one default"),
        ("switch 1u32 { case 1u32 {} case 1u32, default {} }", "distinct constants"),
        ("break", "a break is in"),
        ("switch 1u32 { case default { continue } }", "a continue is in"),
        ("loop {} continuing { break }", "a break is in"),
        ("loop {} continuing { return }", "does not return"),
        ("return; barrier workgroup", "ends its block"),
        ("return 1u32", "the function's results"),
    ];
    for (body, rule) in table {
        let found = violation_in_body(body);
        assert!(found.contains(rule), "{body}: {found}");
    }
}

#[test]
fn each_rule_of_kernels_is_enforced() {
    let table = [
        ("", "has an entry point"),
        ("block(0, 1, 1) fn main() {}", "has threads"),
        ("fn main(%a: u32) {}", "takes and returns nothing"),
        ("fn f() -> (u32) {} fn main() {}", "ends with a return"),
        (
            "@a = private u32[1] @b = uniform argument(0) bytes(4) fn main() {}",
            "bindings come first",
        ),
        ("@a = uniform argument(0) stride(4) fn main() {}", "only a storage binding"),
        ("@a = constant u32[2] = 1u32 fn main() {}", "a constant for each element"),
        ("@a = workgroup left<f16, 8, 8>[1] fn main() {}", "holds fragments"),
        ("@a = private u32[1] fn f() locals(@a) {} fn main() locals(@a) {}", "of one function"),
        ("@a = private u32[1] fn main() { store @a[0] align 4, 1u32 }", "only during a call"),
    ];
    for (text, rule) in table {
        let found = violation(text);
        assert!(found.contains(rule), "{text}: {found}");
    }
}
