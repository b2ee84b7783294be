//! The runs as a Markdown table: what each driver passes, and which features it has.

use std::collections::BTreeSet;

use super::{Case, Outcome, Run};

fn group(case: &Case) -> &str {
    case.name.split_once('.').map_or(&case.name, |(group, _)| group)
}

pub(super) fn render(runs: &[Run]) -> String {
    let row = |title: &str, cell: &dyn Fn(&Run) -> String| {
        let cells: String = runs
            .iter()
            .map(|run| format!(" {:<1$} |", cell(run), run.profile.len().max(7)))
            .collect();
        format!("| {title:<18} |{cells}\n")
    };
    let mut table = row("", &|run| run.profile.clone())
        + &row("---", &|_| "---".into())
        + &row("backend", &|run| run.backend.clone());
    for name in runs.iter().flat_map(|run| &run.cases).map(group).collect::<BTreeSet<_>>() {
        table += &row(name, &|run| {
            let ran = run
                .cases
                .iter()
                .filter(|case| group(case) == name && case.outcome != Outcome::Skipped);
            format!(
                "{}/{}",
                ran.clone().filter(|case| case.outcome == Outcome::Passed).count(),
                ran.count()
            )
        });
    }
    for feature in runs.iter().flat_map(|run| &run.features).collect::<BTreeSet<_>>() {
        table +=
            &row(feature, &|run| if run.features.contains(feature) { "yes" } else { "no" }.into());
    }
    let totals = [
        ("passed", Outcome::Passed),
        ("failed", Outcome::Failed),
        ("skipped", Outcome::Skipped),
        ("expected failures", Outcome::ExpectedFailure),
    ];
    totals.into_iter().fold(table, |table, (title, outcome)| {
        table + &row(title, &|run| run.count(outcome).to_string())
    })
}
