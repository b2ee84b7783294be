//! Telling the embedded device's sanitizer of an index that is out of bounds.

use super::Writer;
use crate::ir::{BoundsReport, Scalar};

/// Only the embedded device defines this function. It takes the action as a C string, the index and the length.
const DECLARATION: &str = ".extern .func __hal_report_index(.param .b64 action, .param .b32 index, .param .b32 length);\n";

impl Writer<'_> {
    pub(super) fn report(&mut self, report: &BoundsReport) {
        let action = self.string(&report.action);
        let action = self.fresh(Scalar::U64, "cvta.global.u64", &[&action]);
        let [index, length] = report.operands.map(|operand| self.value(operand));
        self.locate(report.location);
        self.code += "    {\n";
        for (name, bits, operand) in
            [("action", 64, action), ("index", 32, index), ("length", 32, length)]
        {
            self.emit(format!(".param .b{bits} {name}"));
            self.emit(format!("st.param.b{bits} [{name}], {operand}"));
        }
        self.emit("call __hal_report_index, (action, index, length)");
        self.code += "    }\n";
    }

    /// The name of a variable that holds some text. That is written as numbers, so it cannot become code.
    fn string(&mut self, text: &str) -> String {
        let module = &mut *self.module;
        if module.strings.is_empty() {
            module.declarations += DECLARATION;
        }
        let declare = || {
            let name = module.names.unique("action");
            let bytes: Vec<_> = text.bytes().chain([0]).map(|byte| byte.to_string()).collect();
            module.declarations +=
                &format!(".global .b8 {name}[{}] = {{{}}};\n", bytes.len(), bytes.join(", "));
            name
        };
        module.strings.entry(text.to_owned()).or_insert_with(declare).clone()
    }
}
