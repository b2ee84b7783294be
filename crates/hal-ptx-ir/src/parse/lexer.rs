//! Splits text into tokens. It never fails: the parser reports what is malformed.

use crate::ir::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum TokenKind {
    /// A name such as `%r1`, `$L__BB0_1` or `add`, or the sink `_`.
    Identifier,
    /// A directive or a modifier, with its point.
    Keyword,
    /// What starts with a digit, or with a point and a digit. It may be malformed.
    Number,
    /// A string, with its quotes.
    String,
    /// Any other character, as its first byte.
    Punct(u8),
    /// An operator that is this character twice, such as `<<`.
    Doubled(u8),
    /// An operator that is this character and then `=`, such as `<=`.
    WithEquals(u8),
    /// A comment or a string that never ends.
    Unterminated,
    /// The end of the file.
    End,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token {
    pub(super) kind: TokenKind,
    pub(super) span: Span,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum ByteClass {
    Other,
    Space,
    /// It may follow the first character of an identifier.
    Identifier,
}

const BYTE_CLASSES: [ByteClass; 256] = {
    let mut classes = [ByteClass::Other; 256];
    let mut byte = 0u8;
    while byte.is_ascii() {
        classes[byte as usize] = match byte {
            // 0x1a marks the end of a DOS text file.
            b' ' | b'\t' | b'\n' | b'\r' | 0x0b | 0x0c | 0x1a => ByteClass::Space,
            b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'$' => ByteClass::Identifier,
            _ => ByteClass::Other,
        };
        byte += 1;
    }
    classes
};

/// The text must be shorter than 4 GiB. Every token ends on a character boundary.
#[derive(Clone)]
pub(super) struct Lexer<'a> {
    text: &'a str,
    /// Where the last token ends.
    position: usize,
    /// Where the last token that [`Self::scan_any`] read starts.
    token_start: usize,
}

impl<'a> Lexer<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self { text, position: 0, token_start: 0 }
    }

    /// Reads the next token.
    #[inline(always)]
    pub(super) fn next(&mut self) -> Token {
        let mut start = self.skip(ByteClass::Space, self.position);
        // Separators, registers and opcodes are most of a file, so they are read without a call.
        let (kind, end) = match self.byte(start) {
            byte @ (b',' | b';' | b'[' | b']' | b'+' | b'@') => (TokenKind::Punct(byte), start + 1),
            b'%' | b'a'..=b'z' if self.class(start + 1) == ByteClass::Identifier => {
                (TokenKind::Identifier, self.identifier_end(start + 2))
            }
            _ => {
                self.position = start;
                let kind = self.scan_any();
                start = self.token_start;
                (kind, self.position)
            }
        };
        self.position = end;
        Token { kind, span: Span { start: start as u32, end: end as u32 } }
    }

    /// Reads the keywords that follow the last token with no space between, and gives their end.
    #[inline]
    pub(super) fn scan_modifiers(&mut self) -> u32 {
        while self.byte(self.position) == b'.' {
            self.position = self.keyword_end(self.position);
        }
        self.position as u32
    }

    /// Whether `,` or `;` follows the last token directly.
    #[inline]
    pub(super) fn is_at_separator(&self) -> bool {
        matches!(self.byte(self.position), b',' | b';')
    }

    pub(super) fn skip_to_end(&mut self) {
        self.position = self.text.len();
    }

    /// Moves past the next `marker`, or to the end if there is none.
    pub(super) fn skip_past(&mut self, marker: &str) {
        let found = self.text[self.position..].find(marker);
        self.position = found.map_or(self.text.len(), |at| self.position + at + marker.len());
    }

    /// Skips comments, reads a token of any kind, and leaves its span in `self`.
    ///
    /// Only the kind is returned, because that comes back in registers. A whole token would come back
    /// through memory, and stall the caller.
    fn scan_any(&mut self) -> TokenKind {
        let bytes = self.text.as_bytes();
        loop {
            let start = self.skip(ByteClass::Space, self.position);
            let first = self.byte(start);
            let second = self.byte(start + 1);
            let continues = self.class(start + 1) == ByteClass::Identifier;
            let (kind, end) = match first {
                b'a'..=b'z' | b'A'..=b'Z' | b'_' => {
                    (TokenKind::Identifier, self.identifier_end(start + 1))
                }
                b'%' | b'$' if continues => (TokenKind::Identifier, self.identifier_end(start + 2)),
                b'0'..=b'9' => (TokenKind::Number, self.number_end(start)),
                b'.' if second.is_ascii_digit() && self.is_fraction(start) => {
                    (TokenKind::Number, self.number_end(start))
                }
                b'.' if continues => (TokenKind::Keyword, self.keyword_end(start)),
                b'/' if second == b'/' => {
                    let length = memchr::memchr(b'\n', &bytes[start..]);
                    self.position = length.map_or(bytes.len(), |length| start + length);
                    continue;
                }
                b'/' if second == b'*' => match self.text[start + 2..].find("*/") {
                    Some(length) => {
                        self.position = start + length + "/**/".len();
                        continue;
                    }
                    None => (TokenKind::Unterminated, bytes.len()),
                },
                b'"' => match memchr::memchr(b'"', &bytes[start + 1..]) {
                    Some(length) => (TokenKind::String, start + length + 2),
                    None => (TokenKind::Unterminated, bytes.len()),
                },
                b'<' | b'>' | b'&' | b'|' | b'=' if second == first => {
                    (TokenKind::Doubled(first), start + 2)
                }
                b'<' | b'>' | b'!' if second == b'=' => (TokenKind::WithEquals(first), start + 2),
                _ if start == bytes.len() => (TokenKind::End, start),
                _ => (TokenKind::Punct(first), self.text.ceil_char_boundary(start + 1)),
            };
            self.token_start = start;
            self.position = end;
            return kind;
        }
    }

    /// The byte at an offset, or 0 past the end.
    #[inline]
    fn byte(&self, at: usize) -> u8 {
        self.text.as_bytes().get(at).copied().unwrap_or(0)
    }

    #[inline]
    fn class(&self, at: usize) -> ByteClass {
        BYTE_CLASSES[usize::from(self.byte(at))]
    }

    /// The first offset from `at` on whose byte is not of this class.
    #[inline]
    fn skip(&self, class: ByteClass, mut at: usize) -> usize {
        while self.class(at) == class {
            at += 1;
        }
        at
    }

    #[inline]
    fn identifier_end(&self, from: usize) -> usize {
        self.skip(ByteClass::Identifier, from)
    }

    /// The end of the keyword whose point is at `start`. It may have colons, as `.shared::cta` and
    /// `.sp::2:4` do.
    #[inline]
    fn keyword_end(&self, start: usize) -> usize {
        let mut end = self.identifier_end(start + 1);
        while self.byte(end) == b':' {
            if self.byte(end + 1) == b':' {
                end = self.identifier_end(end + 2);
            } else if self.byte(end - 1).is_ascii_digit() && self.byte(end + 1).is_ascii_digit() {
                end = self.identifier_end(end + 1);
            } else {
                break;
            }
        }
        end
    }

    #[inline]
    fn number_end(&self, start: usize) -> usize {
        let mut end = self.identifier_end(start);
        if self.byte(end) == b'.' && self.text.as_bytes()[start..end].iter().all(u8::is_ascii_digit)
        {
            end = self.identifier_end(end + 1);
        }
        // The sign in `1e-5` is part of the number, but that in `0x1e-5` is an operator.
        let is_e = |at| self.byte(at).eq_ignore_ascii_case(&b'e');
        let is_decimal = !self.byte(start + 1).is_ascii_alphabetic() || is_e(start + 1);
        if is_decimal && is_e(end - 1) && matches!(self.byte(end), b'+' | b'-') {
            end = self.identifier_end(end + 1);
        }
        end
    }

    /// Whether the point at `start` begins a number such as `.25`, and not a keyword such as `.2d`.
    fn is_fraction(&self, start: usize) -> bool {
        let rest = &self.text.as_bytes()[start + 1..self.identifier_end(start + 1)];
        rest.iter().all(|byte| byte.is_ascii_digit() || byte.eq_ignore_ascii_case(&b'e'))
    }
}
