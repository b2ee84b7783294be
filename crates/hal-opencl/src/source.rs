//! The compiler's log, in terms of the user's source.

use std::fmt::Write;

use hal_core::Code;

/// The file name that the compiler is given. The real name could hold any text, so it is not passed on.
pub(crate) const FILE: &str = "hal_source.cl";

/// The log with the file's real name, and each place followed by its line of source.
pub(crate) fn annotate(log: &str, code: &Code) -> String {
    let lines: Vec<_> = code.text().unwrap_or("").lines().collect();
    let mut annotated = String::new();
    let mut entries = log.lines().map(|entry| renumber(entry, code)).peekable();
    while let Some(entry) = entries.next() {
        let _ = writeln!(annotated, "{}", entry.replace(FILE, &code.name));
        let Some((line, column)) = place(&entry)
            .and_then(|(line, column)| Some((*lines.get(line.checked_sub(1)?)?, column)))
        else {
            continue;
        };
        // Some compilers show the line themselves.
        if !line.trim().is_empty()
            && !entries.peek().is_some_and(|next| next.trim_end().ends_with(line.trim()))
        {
            let before = line.char_indices().take_while(|&(at, _)| at + 1 < column);
            let indent: String =
                before.map(|(_, letter)| if letter == '\t' { '\t' } else { ' ' }).collect();
            let _ = writeln!(annotated, "  {line}\n  {indent}^");
        }
    }
    annotated
}

/// Oclgrind's log ignores `#line`, so it counts the lines that `c_source` put first.
fn renumber(entry: &str, code: &Code) -> String {
    let renumbered = || {
        let (line, rest) = entry.strip_prefix("input.cl:")?.split_once(':')?;
        let line = line.parse::<usize>().ok()?.checked_sub(code.defines.len() + 1)?;
        Some(format!("{FILE}:{line}:{rest}"))
    };
    renumbered().unwrap_or_else(|| entry.to_owned())
}

fn place(entry: &str) -> Option<(usize, usize)> {
    let mut numbers = entry.split_once(FILE)?.1.strip_prefix(':')?.split([':', ' ']);
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use hal_core::Format;
    use hal_test_support::{Tally, damage, seeds};

    use super::*;

    #[test]
    fn a_damaged_log_keeps_all_its_lines() {
        let code = Code::new(Format::OpenClC, "kernel void k() {\n\té = 1;\n}")
            .named("k.cl")
            .define("A", 1);
        let log = "hal_source.cl:2:4: error: é\ninput.cl:4:2: note: here\nerror: hal_source.cl:18446744073709551615:0 x";
        assert!(
            annotate(log, &code)
                .starts_with("k.cl:2:4: error: é\n  \té = 1;\n  \t ^\nk.cl:2:2: note")
        );
        let mut with_source = Tally::default();
        for seed in seeds(0..5000) {
            let log = damage(log.as_bytes(), &mut fastrand::Rng::with_seed(seed));
            let log = String::from_utf8_lossy(&log);
            let annotated = annotate(&log, &code);
            assert!(annotated.lines().count() >= log.lines().count(), "seed {seed}");
            with_source.record(annotated.contains("é = 1;"));
        }
        with_source.assert_at_least_percent(40.0);
    }
}
