//! Identifiers that are safe whatever the source called things.

use foldhash::{HashMap, HashSet};

/// Each name is lower-case ASCII, starts with a letter and ends with an underscore. No keyword,
/// built-in or predefined macro of any target has that form, nor does a name of our own.
#[derive(Default)]
pub(super) struct Names {
    taken: HashSet<String>,
    repeats: HashMap<String, u32>,
}

impl Names {
    pub(super) fn unique(&mut self, hint: &str) -> String {
        const MAX_LETTERS: usize = 48;

        let words = hint
            .split(|letter: char| !letter.is_ascii_alphanumeric())
            .filter(|word| !word.is_empty());
        let mut stem = words.collect::<Vec<_>>().join("_").to_ascii_lowercase();
        stem.truncate(MAX_LETTERS);
        if !stem.starts_with(|first: char| first.is_ascii_alphabetic()) {
            stem.insert(0, 'v');
        }
        let stem = stem.trim_end_matches('_');
        let repeats = self.repeats.entry(stem.to_owned()).or_default();
        loop {
            *repeats += 1;
            let name =
                if *repeats == 1 { format!("{stem}_") } else { format!("{stem}_{repeats}_") };
            if self.taken.insert(name.clone()) {
                return name;
            }
        }
    }
}
