//! Function bodies.

use std::borrow::Cow;

use super::lexer::Kind;
use super::scope::Entity;
use super::{Abandoned, Parsed, Parser};
use crate::PtxBugClass::{InvalidSyntax, TypeMismatch};
use crate::ir::{Form, Guard, Instruction, Linkage, List, Opcode, Operand, Span};
use crate::limits::MAX_NESTING;
use crate::validate::Site;
use crate::{forms, validate};

impl<'a> Parser<'a> {
    /// Reads from `{` to its `}`, in the scope of the parameters.
    pub(super) fn body(&mut self) {
        let opener = self.advance().span;
        let depth = self.scopes.depth();
        loop {
            let start = self.token.span;
            let statement = match self.token.kind {
                Kind::Symbol(b'{') if self.scopes.depth() - depth == MAX_NESTING => {
                    Err(self.too_deep())
                }
                Kind::Symbol(b'{') => {
                    self.scopes.open();
                    self.labels.block_starts.push(start.start);
                    self.advance();
                    Ok(())
                }
                Kind::Symbol(b'}') => {
                    self.advance();
                    if self.labels.block_starts.pop().is_none() {
                        break;
                    }
                    self.scopes.close();
                    Ok(())
                }
                Kind::Word if !matches!(self.word(), "entry" | "visible" | "weak") => {
                    self.body_directive()
                }
                Kind::End | Kind::Word => {
                    self.error(InvalidSyntax, opener, "this `{` is never closed");
                    self.labels = Default::default();
                    break;
                }
                Kind::Symbol(b'#') => self.line_marker(),
                _ => self.statement(),
            };
            if statement.is_err() {
                self.recover(start.start, Self::may_start_statement);
            }
        }
        self.close_labels();
    }

    /// Operands may go on over several lines, but none of those starts as a statement does.
    fn may_start_statement(&self) -> bool {
        let after_comma = self.source[..self.previous_end as usize].ends_with([',', '(']);
        !after_comma
            && matches!(self.token.kind, Kind::Name | Kind::Word | Kind::Symbol(b'@' | b'{' | b'}'))
    }

    fn body_directive(&mut self) -> Parsed {
        match self.word() {
            "loc" | "loc_intermediate" => self.location(),
            "pragma" => self.pragma(),
            "target" => self.target(),
            "func" => self.function(Linkage::Internal),
            "extern" => {
                self.advance();
                if self.word() == "func" {
                    self.function(Linkage::Extern)
                } else {
                    Err(self.expected("`.func`"))
                }
            }
            _ if self.starts_declaration() => self.declaration(Linkage::Internal),
            _ => Err(self.unknown_directive("an instruction or a declaration")),
        }
    }

    /// A label or an instruction.
    #[inline]
    fn statement(&mut self) -> Parsed {
        let start = self.token.span;
        let mut guard = None;
        if self.eat(b'@') {
            let negated = self.eat(b'!');
            guard = Some(Guard { register: self.predicate()?.id, negated });
        }
        if self.token.kind != Kind::Name {
            return Err(self.expected("an instruction"));
        }
        let name_end = self.token.span.end;
        self.token.span.end = self.lexer.modifiers();
        let mut span = self.advance().span;
        let mut mnemonic = Cow::Borrowed(self.slice(span));
        if self.at(b':') && guard.is_none() && span.end == name_end {
            self.advance();
            return self.labelled(self.slice(span), span);
        }
        while self.token.kind == Kind::Word && !self.starts_next_line_directive() {
            self.token.span.end = self.lexer.modifiers();
            mnemonic.to_mut().push_str(self.text());
            span.end = self.advance().span.end;
        }
        let form = self.form(mnemonic, span)?;
        let first = self.function.operands.len();
        let written = self.operands_of(form, guard.is_some(), span)?;
        let operands =
            List { start: first as u32, len: (self.function.operands.len() - first) as u32 };
        let span = self.since(start);
        self.function.instructions.push(Instruction {
            form,
            guard,
            operands,
            destination_count: written,
            span,
        });
        Ok(())
    }

    /// After `ret` with its `;` missing, `.loc` is not one of its modifiers.
    fn starts_next_line_directive(&self) -> bool {
        matches!(self.word(), "loc" | "reg" | "pragma") && self.is_first_on_line()
    }

    fn labelled(&mut self, name: &'a str, span: Span) -> Parsed {
        let meaning = match self.word() {
            "branchtargets" => self.jump_table().map(Entity::JumpTable),
            "callprototype" => self.prototype().map(Entity::Prototype),
            "calltargets" => self.call_targets(),
            _ => {
                self.define_label(name, span);
                return Ok(());
            }
        };
        self.declare(name, None, span, *meaning.as_ref().unwrap_or(&Entity::Broken));
        meaning.map(drop)
    }

    fn call_targets(&mut self) -> Parsed<Entity> {
        self.require("2.1/20");
        self.advance();
        let first = self.device_function()?;
        while self.eat(b',') {
            let span = self.token.span;
            let other = self.device_function()?;
            if self.module.function(first).parameter_key
                != self.module.function(other).parameter_key
            {
                self.error(TypeMismatch, span, "the targets of one call have the same parameters");
            }
        }
        self.expect(b';').map(|()| Entity::Prototype(first))
    }

    /// The index of a valid mnemonic's form.
    #[inline]
    fn form(&mut self, mnemonic: Cow<'a, str>, span: Span) -> Parsed<u32> {
        let index = match self.form_ids.get(&*mnemonic) {
            Some(&index) => index,
            None => {
                let (index, form) = (self.module.forms.len() as u32, Form::new(&mnemonic));
                self.usages.push(forms::usages(
                    &form,
                    self.module.version,
                    self.module.architecture,
                ));
                self.module.forms.push(form);
                self.form_ids.insert(mnemonic, index);
                index
            }
        };
        match &self.usages[index as usize] {
            Ok(_) => Ok(index),
            Err(fault) => {
                let fault = fault.clone();
                Err(if self.excuse(span) {
                    Abandoned
                } else {
                    self.error(fault.class, span, fault.message)
                })
            }
        }
    }

    /// Reads and checks the operands and the `;`. Gives the number that are written.
    #[inline]
    fn operands_of(&mut self, form: u32, is_guarded: bool, mnemonic: Span) -> Parsed<u8> {
        let opcode = self.module.forms[form as usize].opcode;
        let first = self.function.operands.len();
        self.operand_spans.clear();
        if !self.at(b';') {
            self.separated(|parser| {
                let start = parser.token.span;
                if let Some(register) =
                    (opcode != Opcode::Bra).then(|| parser.plain_register()).flatten()
                {
                    parser.function.operands.push(Operand::Register(register));
                } else {
                    let operand = match opcode {
                        Opcode::Bra if parser.token.kind == Kind::Name => parser.branch_target()?,
                        Opcode::Call if parser.at(b'(') => parser.arguments()?,
                        _ => parser.operand()?,
                    };
                    parser.function.operands.push(operand);
                }
                parser.operand_spans.push(parser.since(start));
                Ok(())
            })?;
        }
        if !self.at(b';') {
            self.expect(b';')?;
        }
        if opcode == Opcode::Call {
            self.complete_call(first, mnemonic);
        }
        let site = Site {
            module: &self.module,
            source: self.source,
            form: &self.module.forms[form as usize],
            is_guarded,
            mnemonic,
            spans: &self.operand_spans,
        };
        let usages = self.usages[form as usize].as_deref().unwrap_or_default();
        match validate::instruction(
            &site,
            usages,
            &mut self.function.operands[first..],
            &mut self.function.members,
        ) {
            Ok(written) => self.expect(b';').map(|()| written),
            Err((fault, span)) => Err(self.error(fault.class, span, fault.message)),
        }
    }

    fn branch_target(&mut self) -> Parsed<Operand> {
        let (name, span) = self.name()?;
        Ok(Operand::Label(self.use_label(name.into(), span)))
    }

    /// Fills in the lists that a call may leave out.
    fn complete_call(&mut self, first: usize, mnemonic: Span) {
        for place in [0, 2] {
            let operands = &mut self.function.operands;
            if first + place <= operands.len()
                && !matches!(operands.get(first + place), Some(Operand::Arguments(_)))
            {
                operands.insert(first + place, Operand::Arguments(List::default()));
                self.operand_spans.insert(place, mnemonic);
            }
        }
    }
}
