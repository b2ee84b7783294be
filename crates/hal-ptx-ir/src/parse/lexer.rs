//! Tokens.

use crate::ir::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// An identifier, or `_`.
    Name,
    /// `.word`.
    Word,
    /// Starts with a digit, or with a point and a digit. It may be malformed.
    Number,
    /// With its quotes.
    String,
    Symbol(u8),
    /// An operator that is this character twice.
    Doubled(u8),
    /// An operator that is this character and then `=`.
    WithEquals(u8),
    /// A comment or a string that never ends.
    Unterminated,
    End,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token {
    pub(super) kind: Kind,
    pub(super) span: Span,
}

const SPACE: u8 = 1;
const IN_NAME: u8 = 2;

const CLASSES: [u8; 256] = {
    let mut classes = [0; 256];
    let mut byte = 0u8;
    while byte < 128 {
        classes[byte as usize] = match byte {
            b' ' | b'\t' | b'\n' | b'\r' | 0x0b | 0x0c | 0x1a => SPACE,
            b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'$' => IN_NAME,
            _ => 0,
        };
        byte += 1;
    }
    classes
};

/// The text is shorter than 4 GiB, and every token ends on a character boundary.
#[derive(Clone)]
pub(super) struct Lexer<'a> {
    text: &'a str,
    position: usize,
    /// Where the last token of an unusual kind starts.
    start: usize,
}

impl<'a> Lexer<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self { text, position: 0, start: 0 }
    }

    #[inline]
    fn byte(&self, at: usize) -> u8 {
        self.text.as_bytes().get(at).copied().unwrap_or(0)
    }

    #[inline]
    fn skip(&self, class: u8, mut at: usize) -> usize {
        while CLASSES[usize::from(self.byte(at))] == class {
            at += 1;
        }
        at
    }

    /// The end of the `.word` at `at`, which may have `::` in it, or be `.sp::2:4`.
    #[inline]
    fn word_end(&self, at: usize) -> usize {
        let mut end = self.skip(IN_NAME, at + 1);
        while self.byte(end) == b':' {
            let is_ratio =
                self.byte(end - 1).is_ascii_digit() && self.byte(end + 1).is_ascii_digit();
            if self.byte(end + 1) != b':' && !is_ratio {
                break;
            }
            end = self.skip(IN_NAME, end + if is_ratio { 1 } else { 2 });
        }
        end
    }

    #[inline]
    fn number_end(&self, start: usize) -> usize {
        let mut end = self.skip(IN_NAME, start);
        if self.byte(end) == b'.' && self.text.as_bytes()[start..end].iter().all(u8::is_ascii_digit)
        {
            end = self.skip(IN_NAME, end + 1);
        }
        let is_decimal =
            !self.byte(start + 1).is_ascii_alphabetic() || self.byte(start + 1) | 32 == b'e';
        if is_decimal && self.byte(end - 1) | 32 == b'e' && matches!(self.byte(end), b'+' | b'-') {
            end = self.skip(IN_NAME, end + 1);
        }
        end
    }

    /// Takes the modifiers that follow the last token with no space between, and gives their end.
    #[inline]
    pub(super) fn modifiers(&mut self) -> u32 {
        while self.byte(self.position) == b'.' {
            self.position = self.word_end(self.position);
        }
        self.position as u32
    }

    pub(super) fn finish(&mut self) {
        self.position = self.text.len();
    }

    /// Moves past the next `marker`, or to the end.
    pub(super) fn skip_past(&mut self, marker: &str) {
        let found = self.text[self.position..].find(marker);
        self.position = found.map_or(self.text.len(), |at| self.position + at + marker.len());
    }

    /// Whether `,` or `;` follows the last token directly.
    #[inline]
    pub(super) fn is_at_separator(&self) -> bool {
        matches!(self.byte(self.position), b',' | b';')
    }

    /// Separators, registers and opcodes are most of a file, and are read without a call.
    #[inline(always)]
    pub(super) fn next(&mut self) -> Token {
        let mut start = self.skip(SPACE, self.position);
        let (kind, end) = match self.byte(start) {
            symbol @ (b',' | b';' | b'[' | b']' | b'+' | b'@') => (Kind::Symbol(symbol), start + 1),
            b'%' | b'a'..=b'z' if CLASSES[usize::from(self.byte(start + 1))] == IN_NAME => {
                (Kind::Name, self.skip(IN_NAME, start + 2))
            }
            _ => {
                self.position = start;
                let kind = self.next_of_any_kind();
                start = self.start;
                (kind, self.position)
            }
        };
        self.position = end;
        Token { kind, span: Span { start: start as u32, end: end as u32 } }
    }

    /// A kind comes back in registers. A whole token would go through memory, and stall the reader.
    fn next_of_any_kind(&mut self) -> Kind {
        let bytes = self.text.as_bytes();
        loop {
            let start = self.skip(SPACE, self.position);
            let (first, second) = (self.byte(start), self.byte(start + 1));
            let continues = CLASSES[usize::from(second)] == IN_NAME;
            let (kind, end) = match first {
                b'a'..=b'z' | b'A'..=b'Z' | b'_' => (Kind::Name, self.skip(IN_NAME, start + 1)),
                b'%' | b'$' if continues => (Kind::Name, self.skip(IN_NAME, start + 2)),
                b'0'..=b'9' => (Kind::Number, self.number_end(start)),
                b'.' if second.is_ascii_digit() && !self.is_word(start) => {
                    (Kind::Number, self.number_end(start))
                }
                b'.' if continues => (Kind::Word, self.word_end(start)),
                b'/' if second == b'/' => {
                    self.position =
                        memchr::memchr(b'\n', &bytes[start..]).map_or(bytes.len(), |at| start + at);
                    continue;
                }
                b'/' if second == b'*' => match self.text[start + 2..].find("*/") {
                    Some(at) => {
                        self.position = start + at + 4;
                        continue;
                    }
                    None => (Kind::Unterminated, bytes.len()),
                },
                b'"' => match memchr::memchr(b'"', &bytes[start + 1..]) {
                    Some(at) => (Kind::String, start + at + 2),
                    None => (Kind::Unterminated, bytes.len()),
                },
                b'<' | b'>' | b'&' | b'|' | b'=' if second == first => {
                    (Kind::Doubled(first), start + 2)
                }
                b'<' | b'>' | b'!' if second == b'=' => (Kind::WithEquals(first), start + 2),
                _ if start == bytes.len() => (Kind::End, start),
                _ => (Kind::Symbol(first), self.text.ceil_char_boundary(start + 1)),
            };
            (self.start, self.position) = (start, end);
            return kind;
        }
    }

    /// Tells `.2d` from `.25`.
    fn is_word(&self, start: usize) -> bool {
        let word = &self.text.as_bytes()[start + 1..self.skip(IN_NAME, start + 1)];
        word.iter().any(|byte| !byte.is_ascii_digit() && byte | 32 != b'e')
    }
}
