//! The directives at the top of a file, and diagnostic filters.

use std::collections::HashMap;
use std::str::FromStr;

use strum::VariantNames;

use super::Parser;
use super::ast::Extension;
use crate::diagnostic::{Checked, Severity, error};
use crate::source::Span;

/// What `requires` can ask for. All of them are always on.
const LANGUAGE_EXTENSIONS: [&str; 14] = [
    "buffer_view",
    "fragment_depth",
    "immediate_address_space",
    "linear_indexing",
    "packed_4x8_integer_dot_product",
    "pointer_composite_access",
    "readonly_and_readwrite_storage_textures",
    "subgroup_id",
    "subgroup_uniformity",
    "swizzle_assignment",
    "texture_and_sampler_let",
    "texture_formats_tier1",
    "uniform_buffer_standard_layout",
    "unrestricted_pointer_parameters",
];

/// The rules of WGSL, and then those of WESL.
const RULES: [&str; 7] = [
    "derivative_uniformity",
    "subgroup_uniformity",
    "subgroup_matrix_uniformity",
    "builtin_shadow",
    "cross_package_wildcard",
    "unsupported_wildcard",
    "wildcard_shadow",
];

pub(super) struct Filter {
    pub(super) severity: Severity,
    pub(super) rule: String,
    pub(super) span: Span,
}

/// An extension, and those that it turns on.
fn with_implied(extension: Extension) -> Vec<Extension> {
    match extension {
        Extension::SubgroupMatrix | Extension::ChromiumExperimentalSubgroupMatrix => {
            vec![Extension::SubgroupMatrix, Extension::Subgroups]
        }
        other => vec![other],
    }
}

impl Parser<'_> {
    pub(super) fn directives(&mut self) {
        let mut filters = HashMap::new();
        while matches!(self.peek(), "enable" | "requires" | "diagnostic")
            || (self.peek() == "@" && self.peek_at(1) == "!")
        {
            self.or_skip(|parser| parser.directive(&mut filters));
        }
    }

    fn directive(&mut self, filters: &mut HashMap<String, Filter>) -> Checked {
        if self.accept("enable") {
            let enable = |parser: &mut Self| parser.enumerant("extension");
            for extension in
                self.nonempty_list(";", "an extension", enable)?.into_iter().flat_map(with_implied)
            {
                if !self.module.extensions.contains(&extension) {
                    self.module.extensions.push(extension);
                }
            }
            return Ok(());
        }
        if self.accept("requires") {
            return self.nonempty_list(";", "an extension", Self::language_extension).map(drop);
        }
        if self.accept("diagnostic") {
            let filter = self.filter()?;
            if let Some(earlier) = filters.get(&filter.rule)
                && earlier.severity != filter.severity
            {
                return Err(error(filter.span, format!("`{}` gets two severities", filter.rule))
                    .label(earlier.span, "the other is here"));
            }
            filters.insert(filter.rule.clone(), filter);
        } else {
            // Any module can be imported with a wildcard here, so WESL's permission for that changes nothing.
            for text in ["@", "!", "wildcardable"] {
                self.expect(text)?;
            }
        }
        self.expect(";")
    }

    fn language_extension(&mut self) -> Checked {
        let span = self.word()?;
        let name = self.text(span);
        if LANGUAGE_EXTENSIONS.contains(&name) {
            return Ok(());
        }
        let unknown = error(span, format!("there is no language extension `{name}`"));
        Err(unknown.suggest(name, LANGUAGE_EXTENSIONS))
    }

    /// A word that names a variant of `T`.
    pub(super) fn enumerant<T: FromStr + VariantNames>(&mut self, what: &str) -> Checked<T> {
        let span = self.word()?;
        let name = self.text(span);
        name.parse().map_err(|_| {
            error(span, format!("there is no {what} `{name}`"))
                .suggest(name, T::VARIANTS.iter().copied())
                .help(format!("the choices are: {}", T::VARIANTS.join(", ")))
        })
    }

    /// Parses `(severity, rule)`, and applies it from here on.
    pub(super) fn filter(&mut self) -> Checked<Filter> {
        self.expect("(")?;
        let severity = self.enumerant("severity")?;
        self.expect(",")?;
        let mut span = self.word()?;
        let mut rule = self.text(span).to_owned();
        if self.accept(".") {
            // A rule of two words belongs to some other compiler.
            let second = self.word()?;
            rule = format!("{rule}.{}", self.text(second));
            span = span.to(second);
        } else if !RULES.contains(&&*rule) {
            let unknown = error(span, format!("there is no diagnostic rule `{rule}`"));
            self.diagnostics.report(unknown.suggest(&rule, RULES).with_severity(Severity::Warning));
        }
        self.accept(",");
        self.expect(")")?;
        match &*rule {
            "subgroup_uniformity" => self.severities.subgroup = severity,
            "subgroup_matrix_uniformity" | "chromium.subgroup_matrix_uniformity" => {
                self.severities.matrix = severity
            }
            _ => {}
        }
        Ok(Filter { severity, rule, span })
    }
}
