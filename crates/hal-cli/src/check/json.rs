//! `--format json`.

use hal_ptx::{KernelReport, PtxBug, SourceLine};
use serde_json::{Value, json};

use super::Checked;

fn source(source: Option<&SourceLine>) -> Value {
    source.map_or(Value::Null, |source| json!({"file": source.file, "line": source.line}))
}

fn kernel(kernel: &KernelReport) -> Value {
    json!({
        "name": kernel.name,
        "analysed": kernel.not_analysed.is_none(),
        "reason": kernel.not_analysed,
        "block": kernel.block,
        "block_guessed": kernel.is_block_guessed,
        "cluster": kernel.cluster,
    })
}

fn finding(bug: &PtxBug) -> Value {
    let related = bug.related.iter().map(|related| {
        json!({
            "line": related.line,
            "column": related.column,
            "message": related.message,
            "instruction": related.instruction,
            "source": source(related.source.as_ref()),
        })
    });
    json!({
        "rule": bug.class.rule(),
        "category": bug.class.category().name(),
        "severity": bug.severity.to_string(),
        "kernel": bug.kernel,
        "line": bug.line,
        "column": bug.column,
        "message": bug.message,
        "instruction": bug.instruction,
        "source": source(bug.source.as_ref()),
        "related": related.collect::<Value>(),
    })
}

pub(super) fn report(files: &[Checked]) -> Value {
    let files = files.iter().map(|Checked { path, result }| {
        json!({
            "path": path,
            "valid": result.is_valid(),
            "kernels": result.kernels.iter().map(kernel).collect::<Value>(),
            "functions": result.functions.iter().map(kernel).collect::<Value>(),
            "findings": result.bugs.iter().map(finding).collect::<Value>(),
        })
    });
    json!({"files": files.collect::<Value>()})
}
