//! `--profile`.

use hal_ptx_sim::{Counts, GlobalTraffic, Line, Profile, Widths};
use serde_json::{Value, json};

#[derive(Clone, Copy, clap::ValueEnum)]
pub(super) enum Format {
    Table,
    Json,
}

type Column = (&'static str, fn(&Counts) -> String);

/// A count of zero is left blank, so that the others stand out.
fn count(number: u64) -> String {
    if number == 0 { String::new() } else { number.to_string() }
}

fn widths(widths: Widths) -> String {
    let Widths { narrow, word, double, quad, bulk, .. } = widths;
    let all = [(narrow, "≤2"), (word, "4"), (double, "8"), (quad, "16"), (bulk, "bulk")];
    let used = all.into_iter().filter(|&(count, _)| count != 0);
    used.map(|(count, width)| format!("{count}×{width}")).collect::<Vec<_>>().join(" ")
}

const COLUMNS: [Column; 14] = [
    ("instructions", |it| count(it.instructions)),
    ("diverged", |it| count(it.divergent_instructions)),
    ("splits", |it| count(it.divergent_branches)),
    ("barriers", |it| count(it.barriers)),
    ("matrix ops", |it| count(it.matrix_operations)),
    ("float ops", |it| count(it.float_operations)),
    ("int ops", |it| count(it.integer_operations)),
    ("global", |it| widths(it.global().requests)),
    ("bytes", |it| count(it.global().bytes)),
    ("sectors", |it| count(it.global().sectors)),
    ("used", |it| {
        it.global().used_share().map(|share| format!("{:.0}%", 100.0 * share)).unwrap_or_default()
    }),
    ("shared", |it| widths(it.shared.requests)),
    ("conflicts", |it| count(it.shared.bank_conflicts)),
    ("local", |it| count(it.local_requests)),
];

fn table(profile: &Profile, ptx_file: &str) -> String {
    let name_of = |line: &Line| match line {
        Line::Source(source) => source.to_string().replace(char::is_control, "\u{fffd}"),
        Line::Ptx(line) => format!("{ptx_file}:{line}"),
    };
    let columns: Vec<_> =
        COLUMNS.iter().filter(|(_, cell)| !cell(&profile.total).is_empty()).collect();
    let row = |name: String, counts| {
        [name].into_iter().chain(columns.iter().map(|(_, cell)| cell(counts))).collect()
    };
    let mut rows: Vec<Vec<_>> = vec![
        ["line"]
            .iter()
            .chain(columns.iter().map(|(title, _)| title))
            .map(ToString::to_string)
            .collect(),
    ];
    rows.extend(profile.lines.iter().map(|(line, counts)| row(name_of(line), counts)));
    rows.push(row("total".into(), &profile.total));

    let width_of =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<_> = (0..=columns.len()).map(width_of).collect();
    let lines = rows.iter().map(|row| {
        let numbers =
            row.iter().zip(&widths).skip(1).map(|(cell, &width)| format!("  {cell:>width$}"));
        format!("{:width$}{}", row[0], numbers.collect::<String>(), width = widths[0])
            .trim_end()
            .to_owned()
    });
    lines.collect::<Vec<_>>().join("\n")
}

fn widths_json(Widths { narrow, word, double, quad, bulk, .. }: Widths) -> Value {
    json!({ "narrow": narrow, "word": word, "double": double, "quad": quad, "bulk": bulk })
}

fn traffic_json(traffic: GlobalTraffic) -> Value {
    json!({
        "requests": widths_json(traffic.requests),
        "bytes": traffic.bytes,
        "sectors": traffic.sectors,
        "used_share": traffic.used_share(),
    })
}

fn counts_json(counts: &Counts) -> Value {
    json!({
        "instructions": counts.instructions,
        "divergent_instructions": counts.divergent_instructions,
        "divergent_branches": counts.divergent_branches,
        "barriers": counts.barriers,
        "matrix_operations": counts.matrix_operations,
        "float_operations": counts.float_operations,
        "integer_operations": counts.integer_operations,
        "global_loads": traffic_json(counts.global_loads),
        "global_stores": traffic_json(counts.global_stores),
        "global_atomics": traffic_json(counts.global_atomics),
        "shared": { "requests": widths_json(counts.shared.requests), "bank_conflicts": counts.shared.bank_conflicts },
        "local_requests": counts.local_requests,
    })
}

fn to_json(profile: &Profile, ptx_file: &str) -> Value {
    let lines = profile.lines.iter().map(|(line, counts)| {
        let (file, line) = match line {
            Line::Source(source) => (&*source.file, source.line),
            Line::Ptx(line) => (ptx_file, *line),
        };
        json!({ "file": file, "line": line, "counts": counts_json(counts) })
    });
    json!({ "kernel": profile.kernel, "total": counts_json(&profile.total), "lines": lines.collect::<Value>() })
}

/// `ptx_file` names the lines that have no source.
pub(super) fn render(profile: &Profile, format: Format, ptx_file: &str) -> String {
    match format {
        Format::Table => table(profile, ptx_file),
        Format::Json => format!("{:#}", to_json(profile, ptx_file)),
    }
}
