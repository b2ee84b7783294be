//! Expansion of the dot product of packed bytes, for a target that has no instruction for it.

use crate::compute::Compute;
use crate::emit::Emit;
use crate::ir::{Kernel, Op, Statement};
use crate::rewrite::rewrite;

pub(super) fn run(kernel: &mut Kernel) {
    rewrite(kernel, |code, statement| {
        let Statement::Compute { result, op: Op::DotBytes, ref operands } = statement else {
            return code.push(statement);
        };
        let sum = (0..4).fold(operands[2], |sum, byte| {
            let [left, right] = [operands[0], operands[1]].map(|word| {
                let highest = code.shift_by(Op::ShiftLeft, word, 24 - 8 * byte);
                let highest = code.bitcast(highest, result.scalar());
                code.shift_by(Op::ShiftRight, highest, 24)
            });
            let product = code.mul(left, right);
            code.add(sum, product)
        });
        code.replace(result, sum);
    });
}

#[cfg(test)]
mod tests {
    use super::super::testing::check;
    use super::run;

    #[test]
    fn the_bytes_have_the_sign_of_the_result() {
        let giving = |body: &str| format!("fn f() -> (i32, u32) {{\n{body}\n}}\nfn main() {{}}");
        let before = "%a: i32 = dot_bytes 0xff02u32, 0x0304u32, 10i32
                      %b: u32 = dot_bytes 0xff02u32, 0x0304u32, 10u32
                      return %a, %b";
        check(run, &giving(before), &giving("return 15i32, 783u32"));
    }
}
