//! `.version`, `.target` and `.address_size`.

use super::lexer::Kind;
use super::{Parsed, Parser};
use crate::PtxBugClass::{InvalidSyntax, Target};
use crate::finding::quoted;
use crate::ir::{Architecture, FeatureSet, Version};

impl Parser<'_> {
    /// Fails if there is no telling which version and target the rest is for.
    pub(super) fn header(&mut self) -> Parsed {
        while self.at(b'#') {
            self.line_marker()?;
        }
        if self.token.kind == Kind::End {
            return Err(self.error(
                InvalidSyntax,
                self.token.span,
                "the file is empty: PTX starts with `.version`",
            ));
        }
        if !self.eat_word("version") {
            return Err(self.expected("`.version`, which starts every PTX file"));
        }
        let version =
            Version::parse(self.text()).ok_or_else(|| self.expected("a version such as 8.0"))?;
        if !version.may_exist() {
            self.error(Target, self.token.span, format!("there is no PTX version {version}"));
        }
        self.module.version = version;
        self.advance();
        if self.word() != "target" {
            return Err(self.expected("`.target` after `.version`"));
        }
        while self.word() == "target" {
            self.target()?;
        }
        if self.word() == "address_size" {
            self.require("2.3");
            self.advance();
            let span = self.token.span;
            match self.natural()? {
                32 if self.module.architecture.number >= 90 => {
                    self.error(Target, span, "sm_90 and later have no 32-bit addressing");
                }
                bits @ (32 | 64) => self.module.address_bits = Some(bits as u32),
                _ => drop(self.error(InvalidSyntax, span, "`.address_size` is 32 or 64")),
            }
        }
        Ok(())
    }

    pub(super) fn target(&mut self) -> Parsed {
        self.advance();
        let mut is_first = true;
        let mut texture_mode = None;
        self.separated(|parser| {
            let (name, span) = parser.name()?;
            let number = name.strip_prefix("sm_").or_else(|| name.strip_prefix("compute_"));
            match (name, number.and_then(Architecture::parse)) {
                (_, Some(architecture)) => {
                    match architecture.introduced() {
                        Some(version) => parser.require_at(span, &version.to_string()),
                        None if parser.module.version > Version::NEWEST => {}
                        None => {
                            return Err(parser.error(
                                Target,
                                span,
                                format!("there is no target {}", quoted(name)),
                            ));
                        }
                    }
                    // A module has one target, so a later one can only widen it.
                    let current = parser.module.architecture;
                    if architecture.number > current.number
                        || architecture.features > FeatureSet::Baseline
                    {
                        parser.module.architecture = architecture;
                    }
                }
                _ if is_first => {
                    let message = format!("{} is not an architecture, such as sm_80", quoted(name));
                    return Err(parser.error(Target, span, message));
                }
                ("texmode_unified" | "texmode_independent", _) => {
                    parser.require_at(span, "1.5");
                    parser.has_independent_samplers = name == "texmode_independent";
                    if *texture_mode.get_or_insert(name) != name {
                        parser.error(Target, span, "a module has only one texturing mode");
                    }
                }
                ("debug", _) => {
                    parser.require_at(span, "3.0");
                    parser.debug.promised = Some(span);
                }
                ("map_f64_to_f32", _) => parser.require_at(span, "/<13"),
                _ if parser.excuse(span) => {}
                _ => drop(parser.error(
                    Target,
                    span,
                    format!("{} is not an option of `.target`", quoted(name)),
                )),
            }
            is_first = false;
            Ok(())
        })
    }
}
