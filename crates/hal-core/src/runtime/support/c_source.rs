//! Source on its way to a compiler of C or C++.

use std::fmt::Write;

use crate::{BackendError, Code, ErrorKind, Result};

/// The code's text, with its macros defined at the top. As compiler options, a value with a space in it
/// would not survive.
///
/// Diagnostics name `file`, which is one of the backend's own and needs no escaping.
pub fn c_source(code: &Code, file: &str) -> Result<String> {
    let text = code.text()?.trim_end_matches('\0');
    // Compilers disagree on whether a lone carriage return ends a comment.
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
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
        _ = writeln!(source, "#define {name} {value}");
    }
    Ok(format!("{source}#line 1 \"{file}\"\n{text}\n"))
}
