//! Function bodies: blocks, labels and instructions.

use std::borrow::Cow;

use super::labels::PendingLabels;
use super::lexer::TokenKind;
use super::scope::Entity;
use super::{Abandoned, Parsed, Parser};
use crate::forms;
use crate::ir::{Form, FunctionId, Guard, Instruction, Linkage, List, Opcode, Operand, Span};
use crate::limits::MAX_NESTING;
use crate::report::PtxBugClass::{InvalidSyntax, TypeMismatch};
use crate::validate::{self, Statement};

impl<'a> Parser<'a> {
    /// Reads from `{` to its `}`, in the scope of the parameters.
    pub(super) fn body(&mut self) {
        let opening_brace = self.advance().span;
        let outer_depth = self.scopes.depth();
        loop {
            let start = self.token.span.start;
            let statement = match self.token.kind {
                TokenKind::Punct(b'{') if self.scopes.depth() - outer_depth == MAX_NESTING => {
                    Err(self.too_deep())
                }
                TokenKind::Punct(b'{') => {
                    self.scopes.open();
                    self.labels.block_starts.push(start);
                    self.advance();
                    Ok(())
                }
                TokenKind::Punct(b'}') => {
                    self.advance();
                    if self.labels.block_starts.pop().is_none() {
                        break;
                    }
                    self.scopes.close();
                    Ok(())
                }
                TokenKind::Keyword if !matches!(self.keyword(), "entry" | "visible" | "weak") => {
                    self.body_directive()
                }
                // The file ends, or the next function begins.
                TokenKind::End | TokenKind::Keyword => {
                    self.error(InvalidSyntax, opening_brace, "this `{` is never closed");
                    self.labels = PendingLabels::default();
                    break;
                }
                TokenKind::Punct(b'#') => self.line_marker(),
                _ => self.label_or_instruction(),
            };
            if statement.is_err() {
                self.recover(start, Self::may_start_statement);
            }
        }
        self.report_undefined_labels();
    }

    /// Operands may go on over several lines, but then the line before ends in `,` or `(`.
    fn may_start_statement(&self) -> bool {
        use TokenKind::{Identifier, Keyword, Punct};

        !self.consumed().ends_with([',', '('])
            && matches!(self.token.kind, Identifier | Keyword | Punct(b'@' | b'{' | b'}'))
    }

    fn body_directive(&mut self) -> Parsed {
        match self.keyword() {
            "loc" | "loc_intermediate" => self.location(),
            "pragma" => self.pragma(),
            "target" => self.target(),
            "func" => self.function(Linkage::Internal),
            "extern" => {
                self.advance();
                if self.keyword() != "func" {
                    return Err(self.expected("`.func`"));
                }
                self.function(Linkage::Extern)
            }
            _ if self.starts_declaration() => self.declaration(Linkage::Internal),
            _ => Err(self.unknown_directive("an instruction or a declaration")),
        }
    }

    #[inline]
    fn label_or_instruction(&mut self) -> Parsed {
        let start = self.token.span;
        let guard = if self.eat(b'@') { Some(self.guard()?) } else { None };
        if self.token.kind != TokenKind::Identifier {
            return Err(self.expected("an instruction"));
        }
        // The modifiers join the token, so that a mnemonic is one slice of the source and one lookup.
        let identifier_end = self.token.span.end;
        self.token.span.end = self.lexer.scan_modifiers();
        let mut mnemonic_span = self.advance().span;
        let mut mnemonic = Cow::Borrowed(self.slice(mnemonic_span));
        if self.at(b':') && guard.is_none() && mnemonic_span.end == identifier_end {
            self.advance();
            return self.after_label(self.slice(mnemonic_span), mnemonic_span);
        }
        // The assembler also takes spaces before modifiers, as in `add .f32`.
        while self.token.kind == TokenKind::Keyword && !self.starts_directive_on_next_line() {
            self.token.span.end = self.lexer.scan_modifiers();
            mnemonic.to_mut().push_str(self.text());
            mnemonic_span.end = self.advance().span.end;
        }
        let form = self.form(mnemonic, mnemonic_span)?;
        let operands = self.operands(self.module.forms[form as usize].opcode, mnemonic_span)?;
        let destination_count = self.validate(form, operands, guard.is_some(), mnemonic_span)?;
        self.expect(b';')?;
        let span = self.since(start);
        let instruction = Instruction { form, guard, operands, destination_count, span };
        self.function.instructions.push(instruction);
        Ok(())
    }

    /// Reads what follows `@`.
    #[inline]
    fn guard(&mut self) -> Parsed<Guard> {
        let negated = self.eat(b'!');
        Ok(Guard { register: self.predicate()?.id, negated })
    }

    /// After a `ret` that lacks its `;`, the `.loc` on the next line is not one of its modifiers.
    fn starts_directive_on_next_line(&self) -> bool {
        matches!(self.keyword(), "loc" | "reg" | "pragma") && self.is_first_on_line()
    }

    /// Defines a label, which names either the next instruction or the directive after it.
    fn after_label(&mut self, name: &'a str, span: Span) -> Parsed {
        let entity = match self.keyword() {
            "branchtargets" => self.branch_targets().map(Entity::JumpTable),
            "callprototype" => self.call_prototype().map(Entity::Prototype),
            "calltargets" => self.call_targets().map(Entity::Prototype),
            _ => {
                self.define_label(name, span);
                return Ok(());
            }
        };
        self.declare(name, None, span, *entity.as_ref().unwrap_or(&Entity::Invalid));
        entity.map(drop)
    }

    /// Reads `.calltargets`, and gives the first function, which serves as the prototype.
    fn call_targets(&mut self) -> Parsed<FunctionId> {
        self.require("2.1/20");
        self.advance();
        let first = self.device_function()?;
        let parameter_key = self.module.function(first).parameter_key;
        while self.eat(b',') {
            let span = self.token.span;
            let other = self.device_function()?;
            if self.module.function(other).parameter_key != parameter_key {
                self.error(TypeMismatch, span, "the targets of one call have the same parameters");
            }
        }
        self.expect(b';')?;
        Ok(first)
    }

    /// Gives the index of a mnemonic's form, if the mnemonic is valid.
    #[inline]
    fn form(&mut self, mnemonic: Cow<'a, str>, span: Span) -> Parsed<u32> {
        let index = match self.form_ids.get(&*mnemonic) {
            Some(&index) => index,
            None => self.add_form(mnemonic),
        };
        let Err(diagnostic) = &self.overloads[index as usize] else { return Ok(index) };
        let diagnostic = diagnostic.clone();
        Err(if self.tolerate_unknown(span) { Abandoned } else { self.report(diagnostic, span) })
    }

    #[cold]
    fn add_form(&mut self, mnemonic: Cow<'a, str>) -> u32 {
        let index = self.module.forms.len() as u32;
        let form = Form::new(&mnemonic);
        self.overloads.push(forms::overloads(&form, self.module.version, self.module.architecture));
        self.module.forms.push(form);
        self.form_ids.insert(mnemonic, index);
        index
    }

    /// Reads an instruction's operands into the function. It stops at the `;`, so that recovering
    /// from an invalid operand does not skip the next statement too.
    #[inline]
    fn operands(&mut self, opcode: Opcode, mnemonic_span: Span) -> Parsed<List> {
        let first = self.function.operands.len();
        self.operand_spans.clear();
        if !self.at(b';') {
            self.comma_separated(|parser| parser.push_operand(opcode))?;
        }
        if !self.at(b';') {
            return Err(self.missing(b';'));
        }
        if opcode == Opcode::Call {
            self.insert_omitted_call_lists(first, mnemonic_span);
        }
        Ok(List { start: first as u32, len: (self.function.operands.len() - first) as u32 })
    }

    #[inline(always)]
    fn push_operand(&mut self, opcode: Opcode) -> Parsed {
        let start = self.token.span;
        // The usual operand has a push of its own, so that it is not built in memory and copied.
        if opcode != Opcode::Bra
            && let Some(register) = self.plain_register()
        {
            self.function.operands.push(Operand::Register(register));
        } else {
            let operand = match opcode {
                Opcode::Bra if self.token.kind == TokenKind::Identifier => self.branch_target()?,
                Opcode::Call if self.at(b'(') => self.arguments()?,
                _ => self.operand()?,
            };
            self.function.operands.push(operand);
        }
        self.operand_spans.push(self.since(start));
        Ok(())
    }

    /// Checks the operands that have just been read, and gives how many are destinations.
    #[inline]
    fn validate(
        &mut self,
        form: u32,
        operands: List,
        is_guarded: bool,
        mnemonic_span: Span,
    ) -> Parsed<u8> {
        let statement = Statement {
            module: &self.module,
            source: self.source,
            form: &self.module.forms[form as usize],
            is_guarded,
            mnemonic_span,
            operand_spans: &self.operand_spans,
        };
        let overloads = self.overloads[form as usize].as_deref().unwrap_or_default();
        let operands = &mut self.function.operands[operands.range()];
        validate::check_instruction(&statement, overloads, operands, &mut self.function.members)
            .map_err(|error| self.report(error.diagnostic, error.span))
    }

    fn branch_target(&mut self) -> Parsed<Operand> {
        let (name, span) = self.identifier()?;
        Ok(Operand::Label(self.use_label(name.into(), span)))
    }

    /// Turns `call f` into `call (), f, ()`, so that each part of a call has a fixed index.
    fn insert_omitted_call_lists(&mut self, first: usize, mnemonic_span: Span) {
        let operands = &mut self.function.operands;
        for index in [0, 2] {
            let at = first + index;
            if at <= operands.len() && !matches!(operands.get(at), Some(Operand::Arguments(_))) {
                operands.insert(at, Operand::Arguments(List::default()));
                self.operand_spans.insert(index, mnemonic_span);
            }
        }
    }
}
