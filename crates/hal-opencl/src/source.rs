//! Source on its way to the compiler, and the compiler's log on its way back.

use std::fmt::Write;

use hal_core::{BackendError, Code, ErrorKind, Result};

/// The file name that the compiler is told. The real one could hold anything, so it never is.
const FILE: &str = "hal_source.cl";

/// The code's text after its macros. As options, a value with a space in it would not survive.
pub(crate) fn prepare(code: &Code) -> Result<String> {
    let text = code.text()?.trim_end_matches('\0');
    if let Some(at) = text.find('\0') {
        let message =
            format!("{}:{}: the source has a NUL byte", code.name, text[..at].split('\n').count());
        return Err(BackendError::invalid_program(message, "save it as UTF-8 text"));
    }
    let mut source = String::new();
    for (name, value) in &code.defines {
        let is_name = name.starts_with(|first: char| !first.is_ascii_digit())
            && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
        let leaves_its_line = value.contains(['\n', '\r', '\0'])
            || value.contains("/*")
            || value.trim_end().ends_with('\\');
        if !is_name || leaves_its_line {
            let message =
                format!("{name:?}={value:?} is not a macro's name and a value of one line");
            return Err(BackendError::new(ErrorKind::InvalidArgument, message));
        }
        let _ = writeln!(source, "#define {name} {value}");
    }
    Ok(format!("{source}#line 1 \"{FILE}\"\n{text}\n"))
}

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

/// Oclgrind's log ignores `#line`, so it counts the lines that [`prepare`] put first.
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
