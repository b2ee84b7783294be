//! Splitting text into tokens, and telling the brackets of template lists from comparisons.

use crate::diagnostic::{Checked, error};
use crate::source::{FileId, Span};

/// Each mark comes before those that it starts with.
const MARKS: [&str; 46] = [
    "(", ")", ",", ";", "[", "]", "{", "}", ".", "@", "~", "::", ":", "==", "=", "<<=", "<<", "<=",
    "<", ">>=", ">>", ">=", ">", "->", "--", "-=", "-", "++", "+=", "+", "*=", "*", "/=", "/",
    "%=", "%", "&&", "&=", "&", "||", "|=", "|", "^=", "^", "!=", "!",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum TokenKind {
    /// An identifier, a keyword or a reserved word.
    Word,
    Number,
    /// A quoted string, which only `debugPrintf` takes.
    String,
    Mark,
    TemplateStart,
    TemplateEnd,
    End,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token {
    pub(super) kind: TokenKind,
    pub(super) span: Span,
}

fn is_line_break(letter: char) -> bool {
    matches!(letter, '\n'..='\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

fn is_blank(letter: char) -> bool {
    is_line_break(letter) || matches!(letter, ' ' | '\t' | '\u{200e}' | '\u{200f}')
}

/// Block comments nest.
fn comment_length(text: &str) -> Option<usize> {
    let mut depth = 0usize;
    let mut length = 0;
    loop {
        match text.as_bytes().get(length..length + 2)? {
            b"/*" => depth += 1,
            b"*/" => depth -= 1,
            _ => {
                length += 1;
                continue;
            }
        }
        length += 2;
        if depth == 0 {
            return Some(length);
        }
    }
}

/// Takes all that could belong to a number. The parser says whether it is one.
fn number_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let is_hexadecimal = matches!(bytes, [b'0', b'x' | b'X', ..]);
    let exponent = if is_hexadecimal { b'p' } else { b'e' };
    let continues = |at: usize| match bytes[at] {
        b'+' | b'-' => bytes[at - 1].to_ascii_lowercase() == exponent,
        byte => byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'_'),
    };
    (1..bytes.len()).find(|&at| !continues(at)).unwrap_or(bytes.len())
}

fn string_length(text: &str) -> Option<usize> {
    let mut letters = text.char_indices().skip(1);
    loop {
        match letters.next()? {
            (at, '"') => return Some(at + 1),
            (_, '\\') => _ = letters.next(),
            (_, letter) if is_line_break(letter) => return None,
            _ => {}
        }
    }
}

/// A `<` after a word, which opens a template list if a `>` closes it within the same brackets.
struct Candidate {
    token: usize,
    brackets: usize,
}

/// The specification's template list discovery, run on the tokens as they come.
#[derive(Default)]
struct Tokens {
    list: Vec<Token>,
    candidates: Vec<Candidate>,
    brackets: usize,
}

impl Tokens {
    fn closes_template(&mut self) -> bool {
        let Some(open) = self.candidates.pop_if(|open| open.brackets == self.brackets) else {
            return false;
        };
        self.list[open.token].kind = TokenKind::TemplateStart;
        true
    }

    fn drop_inner_candidates(&mut self) {
        while self.candidates.pop_if(|open| open.brackets >= self.brackets).is_some() {}
    }

    /// Takes note of the mark that is about to be added.
    fn observe(&mut self, mark: &str) {
        match mark {
            "<" if self.list.last().is_some_and(|last| last.kind == TokenKind::Word) => {
                self.candidates.push(Candidate { token: self.list.len(), brackets: self.brackets });
            }
            "(" | "[" => self.brackets += 1,
            ")" | "]" => {
                self.drop_inner_candidates();
                self.brackets = self.brackets.saturating_sub(1);
            }
            "&&" | "||" => self.drop_inner_candidates(),
            "==" | "!=" | "<=" | ">=" => {}
            _ if matches!(mark, ";" | "{" | ":") || mark.ends_with('=') => {
                self.candidates.clear();
                self.brackets = 0;
            }
            _ => {}
        }
    }
}

/// The tokens of a file. The last is always [`TokenKind::End`].
pub(super) fn tokenize(file: FileId, text: &str) -> Checked<Vec<Token>> {
    let span = |start: usize, length: usize| Span {
        file,
        start: start as u32,
        end: (start + length) as u32,
    };
    if let Some(at) = text.find('\0') {
        let message = "the source has a null character";
        return Err(error(span(at, 1), message).help("if it is in UTF-16, save it as UTF-8"));
    }
    let mut tokens = Tokens::default();
    let mut at = 0;
    while let Some(first) = text[at..].chars().next() {
        let rest = &text[at..];
        let second = rest.as_bytes().get(1).copied().unwrap_or(0);
        let (kind, length) = match (first, second) {
            _ if is_blank(first) => (None, first.len_utf8()),
            ('/', b'/') => (None, rest.find(is_line_break).unwrap_or(rest.len())),
            ('/', b'*') => {
                let unclosed = || error(span(at, 2), "this comment is never closed");
                (None, comment_length(rest).ok_or_else(unclosed)?)
            }
            ('0'..='9', _) | ('.', b'0'..=b'9') => (Some(TokenKind::Number), number_length(rest)),
            ('"', _) => {
                let unclosed = || error(span(at, 1), "this string is not closed on its line");
                (Some(TokenKind::String), string_length(rest).ok_or_else(unclosed)?)
            }
            _ if first == '_' || unicode_ident::is_xid_start(first) => {
                let end = rest.find(|letter| !unicode_ident::is_xid_continue(letter));
                (Some(TokenKind::Word), end.unwrap_or(rest.len()))
            }
            ('>', _) if tokens.closes_template() => (Some(TokenKind::TemplateEnd), 1),
            _ => {
                let Some(mark) = MARKS.into_iter().find(|mark| rest.starts_with(mark)) else {
                    let message = format!("{first:?} (U+{:04X}) is not part of WGSL", first as u32);
                    return Err(error(span(at, first.len_utf8()), message));
                };
                tokens.observe(mark);
                (Some(TokenKind::Mark), mark.len())
            }
        };
        tokens.list.extend(kind.map(|kind| Token { kind, span: span(at, length) }));
        at += length;
    }
    tokens.list.push(Token { kind: TokenKind::End, span: span(text.trim_end().len(), 0) });
    Ok(tokens.list)
}
