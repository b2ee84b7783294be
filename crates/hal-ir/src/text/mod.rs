//! The text form: `Display` prints a kernel, and `FromStr` reads that back. The crate's front page shows it.

mod lexer;
mod mnemonics;
mod parse_body;
mod parse_kernel;
mod print;

pub(crate) use self::print::statement_heading;

/// Why some text is not a kernel.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: expected {expected}, but found `{found}`")]
pub struct ParseError {
    line: usize,
    expected: String,
    found: String,
}

#[cfg(test)]
mod tests {
    use hal_test_support::{Tally, damage, seeds};

    use crate::ir::Kernel;
    use crate::verify::verify;

    /// This has every kind of declaration and statement, just as it is printed.
    const EVERYTHING: &str = include_str!("everything.ir");

    #[test]
    fn printing_gives_back_what_was_parsed() {
        let kernel: Kernel = EVERYTHING.parse().unwrap();
        verify(&kernel).unwrap();
        assert_eq!(kernel.to_string(), EVERYTHING);
    }

    #[test]
    fn names_from_a_source_stay_distinct_and_parseable() {
        let mut kernel: Kernel = "@a = workgroup u32[1] @b = workgroup u32[1]".parse().unwrap();
        kernel.files = vec!["a \"b\"\n.wgsl".into(), "c.wgsl".into()];
        for memory in &mut kernel.memories {
            memory.name = "1 [é]".into();
        }
        let text = kernel.to_string();
        assert!(text.contains("@_1__é_ =") && text.contains("@_1__é_.2 ="), "{text}");
        assert_eq!(text.parse::<Kernel>().unwrap().to_string(), text);
    }

    #[test]
    fn errors_name_the_line_and_the_token() {
        let error = |text: &str| text.parse::<Kernel>().unwrap_err().to_string();
        assert_eq!(
            error("fn main() {\n %a: u32 = add %b, 1u32\n}"),
            "line 2: expected a value that is defined earlier, but found `%b`"
        );
        assert!(error(&format!("fn main() {}", "{ loop ".repeat(100_000))).contains("nested"));
    }

    #[test]
    fn damaged_text_is_refused_or_verified_and_never_crashes() {
        let mut parsed = Tally::default();
        for seed in seeds(0..3000) {
            let bytes = damage(EVERYTHING.as_bytes(), &mut fastrand::Rng::with_seed(seed));
            let kernel = String::from_utf8_lossy(&bytes).parse::<Kernel>();
            parsed.record(kernel.is_ok());
            if let Ok(kernel) = kernel {
                _ = verify(&kernel);
            }
        }
        parsed.assert_at_least_percent(1.4);
    }
}
