//! `.version`, `.target` and `.address_size`.

use super::{Parsed, Parser};
use crate::finding::quoted;
use crate::ir::{Architecture, FeatureSet, Span, Version};
use crate::report::PtxBugClass::{InvalidSyntax, Target};

impl Parser<'_> {
    /// Reads the start of a file. It fails if there is no telling which version and target the rest
    /// is for.
    pub(super) fn header(&mut self) -> Parsed {
        while self.at(b'#') {
            self.line_marker()?;
        }
        if self.at_end() {
            let message = "the file is empty: PTX starts with `.version`";
            return Err(self.error(InvalidSyntax, self.token.span, message));
        }
        self.version()?;
        if self.keyword() != "target" {
            return Err(self.expected("`.target` after `.version`"));
        }
        while self.keyword() == "target" {
            self.target()?;
        }
        if self.keyword() == "address_size" {
            self.address_size()?;
        }
        Ok(())
    }

    fn version(&mut self) -> Parsed {
        if !self.eat_keyword("version") {
            return Err(self.expected("`.version`, which starts every PTX file"));
        }
        let Some(version) = Version::parse(self.text()) else {
            return Err(self.expected("a version such as 8.0"));
        };
        if !version.may_exist() {
            self.error(Target, self.token.span, format!("there is no PTX version {version}"));
        }
        self.module.version = version;
        self.advance();
        Ok(())
    }

    fn address_size(&mut self) -> Parsed {
        self.require("2.3");
        self.advance();
        let span = self.token.span;
        let bits = self.integer_literal()?;
        if bits != 32 && bits != 64 {
            self.error(InvalidSyntax, span, "`.address_size` is 32 or 64");
        } else if bits == 32 && self.module.architecture.number >= 90 {
            self.error(Target, span, "sm_90 and later have no 32-bit addressing");
        } else {
            self.module.address_bits = Some(bits as u32);
        }
        Ok(())
    }

    /// Reads `.target`, which has an architecture and then any options.
    pub(super) fn target(&mut self) -> Parsed {
        self.advance();
        let mut is_first = true;
        let mut texture_mode = None;
        self.comma_separated(|parser| {
            let (name, span) = parser.identifier()?;
            let number = name.strip_prefix("sm_").or_else(|| name.strip_prefix("compute_"));
            if let Some(architecture) = number.and_then(Architecture::parse) {
                parser.set_architecture(architecture, span)?;
            } else if is_first {
                let message = format!("{} is not an architecture, such as sm_80", quoted(name));
                return Err(parser.error(Target, span, message));
            } else if matches!(name, "texmode_unified" | "texmode_independent") {
                parser.require_at(span, "1.5");
                parser.has_independent_samplers = name == "texmode_independent";
                if *texture_mode.get_or_insert(name) != name {
                    parser.error(Target, span, "a module has only one texturing mode");
                }
            } else {
                parser.set_target_option(name, span);
            }
            is_first = false;
            Ok(())
        })
    }

    fn set_architecture(&mut self, architecture: Architecture, span: Span) -> Parsed {
        if let Some(version) = architecture.introduced() {
            self.require_at(span, &version.to_string());
        } else if self.module.version <= Version::NEWEST {
            let message = format!("there is no target {}", quoted(self.slice(span)));
            return Err(self.error(Target, span, message));
        }
        // A module has one target, so a later `.target` can only add features.
        if architecture.number > self.module.architecture.number
            || architecture.features > FeatureSet::Baseline
        {
            self.module.architecture = architecture;
        }
        Ok(())
    }

    fn set_target_option(&mut self, name: &str, span: Span) {
        match name {
            "debug" => {
                self.require_at(span, "3.0");
                self.debug.target_option = Some(span);
            }
            "map_f64_to_f32" => self.require_at(span, "/<13"),
            _ => {
                if !self.tolerate_unknown(span) {
                    let message = format!("{} is not an option of `.target`", quoted(name));
                    self.error(Target, span, message);
                }
            }
        }
    }
}
