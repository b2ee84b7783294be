//! Parsing statements.

use foldhash::HashMap;

use super::lexer::{Lexer, Parsed};
use super::mnemonics::{Mnemonic, constant_from_word};
use crate::ir::{
    Address, AtomicOp, Barrier, Block, BoundsReport, Case, FunctionId, ImageOp, Intrinsic,
    IntrinsicOp, Kernel, Location, Loop, MemoryId, Op, Statement, SubgroupOp, Term, Value,
};

/// Blocks may nest this deep, which any thread's stack holds.
const MAX_DEPTH: u32 = 100;

/// The kernel so far, and what its words stand for.
#[derive(Default)]
pub(super) struct Symbols<'a> {
    pub(super) kernel: Kernel,
    pub(super) memories: HashMap<&'a str, MemoryId>,
    pub(super) functions: HashMap<&'a str, FunctionId>,
    /// These are the values of the open function.
    pub(super) values: HashMap<&'a str, Value>,
    depth: u32,
}

/// A word without the suffix that makes it distinct, such as `sum` for `sum.2`.
pub(super) fn name_hint(word: &str) -> &str {
    word.split_once('.').map_or(word, |(hint, _)| hint)
}

pub(super) fn location(lexer: &mut Lexer<'_>) -> Parsed<Location> {
    let line = if lexer.accept("line") { lexer.number()? } else { 0 };
    let file = if lexer.accept("file") { lexer.number()? } else { 0 };
    Ok(Location { file, line })
}

fn barrier(lexer: &mut Lexer<'_>) -> Parsed<Statement> {
    let scope = lexer.mnemonic("a scope")?;
    let kind = |word| ["storage", "images"].into_iter().find(|&kind| kind == word);
    let orders = lexer
        .attribute("orders", |lexer| lexer.list(|it| it.take("`storage` or `images`", kind)))?;
    let orders = orders.unwrap_or_default();
    Ok(Statement::Barrier(Barrier {
        scope,
        orders_storage: orders.contains(&"storage"),
        orders_images: orders.contains(&"images"),
        location: location(lexer)?,
    }))
}

/// Takes a word such as `atomic.add`, given its `family` with the dot.
fn family_member<T: Mnemonic>(lexer: &mut Lexer<'_>, family: &str) -> Option<T> {
    lexer.try_take(|word| T::from_word(word.strip_prefix(family)?))
}

impl<'a> Symbols<'a> {
    /// Reads `%name: type`. A word that is defined twice stays one value, so that the verifier can object.
    pub(super) fn definition(&mut self, lexer: &mut Lexer<'a>) -> Parsed<Value> {
        let word = lexer.take("a value to define", |word| word.strip_prefix('%'))?;
        lexer.expect(":")?;
        let ty = lexer.ty()?;
        let value = *self.values.entry(word).or_insert_with(|| self.kernel.new_value(ty));
        if !word.starts_with(|first: char| first.is_ascii_digit()) {
            self.kernel.name_value(value, || name_hint(word).to_owned());
        }
        if lexer.peek() == "line" {
            self.kernel.locate_value(value, location(lexer)?);
        }
        Ok(Value { ty, ..value })
    }

    pub(super) fn memory(&self, lexer: &mut Lexer<'a>) -> Parsed<MemoryId> {
        lexer.take("a declared memory", |word| self.memories.get(word.strip_prefix('@')?).copied())
    }

    fn value(&self, lexer: &mut Lexer<'a>) -> Parsed<Value> {
        let value =
            lexer.take("a value that is defined earlier", |word| match word.strip_prefix('%') {
                Some(name) => self.values.get(name).copied(),
                None => constant_from_word(word),
            })?;
        let is_fragment = value.is_constant() && lexer.accept(":");
        Ok(if is_fragment { Value { ty: lexer.ty()?, ..value } } else { value })
    }

    /// Reads the values up to the end of the statement, after the comma that follows a memory or an address.
    fn operands(&self, lexer: &mut Lexer<'a>) -> Parsed<Vec<Value>> {
        if !lexer.continues_statement() {
            return Ok(Vec::new());
        }
        lexer.accept(",");
        lexer.list(|lexer| self.value(lexer))
    }

    fn address(&self, lexer: &mut Lexer<'a>) -> Parsed<Address> {
        let memory = self.memory(lexer)?;
        let mut terms = Vec::new();
        lexer.expect("[")?;
        let offset = loop {
            if let Some(offset) = lexer.try_take(|word| word.parse().ok()) {
                break offset;
            }
            let index = self.value(lexer)?;
            lexer.expect("*")?;
            terms.push(Term { index, stride: lexer.number()? });
            if !lexer.accept("+") {
                break 0;
            }
        };
        lexer.expect("]")?;
        lexer.expect("align")?;
        let align = lexer.number()?;
        let guard = lexer.accept("when").then(|| self.value(lexer)).transpose()?;
        Ok(Address { memory, offset, terms, align, guard, location: location(lexer)? })
    }

    pub(super) fn block(&mut self, lexer: &mut Lexer<'a>) -> Parsed<Block> {
        if self.depth == MAX_DEPTH {
            return Err(lexer.error(&format!("blocks nested at most {MAX_DEPTH} deep")));
        }
        lexer.expect("{")?;
        self.depth += 1;
        let mut block = Vec::new();
        while !lexer.accept("}") {
            let statement = match self.compound(lexer)? {
                Some(compound) => compound,
                None => self.simple(lexer)?,
            };
            block.push(statement);
        }
        self.depth -= 1;
        Ok(block)
    }

    /// Reads `keyword { ... }`, or gives an empty block if the keyword is not there.
    fn optional_block(&mut self, lexer: &mut Lexer<'a>, keyword: &str) -> Parsed<Block> {
        if lexer.accept(keyword) { self.block(lexer) } else { Ok(Vec::new()) }
    }

    /// Reads a statement that has blocks, if one comes next.
    fn compound(&mut self, lexer: &mut Lexer<'a>) -> Parsed<Option<Statement>> {
        Ok(Some(if lexer.accept("if") {
            Statement::If {
                condition: self.value(lexer)?,
                accept: self.block(lexer)?,
                reject: self.optional_block(lexer, "else")?,
            }
        } else if lexer.accept("loop") {
            Statement::Loop(Loop {
                is_cold: lexer.accept("cold"),
                body: self.block(lexer)?,
                continuing: self.optional_block(lexer, "continuing")?,
                exit_if: lexer.accept("until").then(|| self.value(lexer)).transpose()?,
            })
        } else if lexer.accept("switch") {
            Statement::Switch { selector: self.value(lexer)?, cases: self.cases(lexer)? }
        } else {
            return Ok(None);
        }))
    }

    fn cases(&mut self, lexer: &mut Lexer<'a>) -> Parsed<Vec<Case>> {
        lexer.expect("{")?;
        let mut cases = Vec::new();
        while !lexer.accept("}") {
            lexer.expect("case")?;
            let labels = lexer
                .list(|lexer| (!lexer.accept("default")).then(|| self.value(lexer)).transpose())?;
            let is_default = labels.contains(&None);
            let values = labels.into_iter().flatten().collect();
            cases.push(Case { values, is_default, body: self.block(lexer)? });
        }
        Ok(cases)
    }

    fn simple(&mut self, lexer: &mut Lexer<'a>) -> Parsed<Statement> {
        let mut results = Vec::new();
        if lexer.peek().starts_with('%') {
            results = lexer.list(|lexer| self.definition(lexer))?;
            lexer.expect("=")?;
        }
        if lexer.accept("call") {
            let function = self.function(lexer)?;
            let arguments = lexer.parenthesized(|lexer| lexer.list(|lexer| self.value(lexer)))?;
            return Ok(Statement::Call { results, function, arguments });
        }
        let intrinsic = if lexer.accept("map_elements") {
            Some(IntrinsicOp::MapElements(self.function(lexer)?))
        } else {
            lexer.try_take(IntrinsicOp::from_word)
        };
        if let Some(op) = intrinsic {
            return self.intrinsic(lexer, op, results);
        }
        if results.len() > 1 {
            return Err(lexer.error("`call` or an intrinsic, since there are several results"));
        }
        let result = results.pop();
        if let Some(op) = family_member::<ImageOp>(lexer, "image.") {
            let image = self.memory(lexer)?;
            return Ok(Statement::Image { result, op, image, operands: self.operands(lexer)? });
        }
        match result {
            Some(result) => self.with_result(lexer, result),
            None => self.without_result(lexer),
        }
    }

    fn function(&self, lexer: &mut Lexer<'a>) -> Parsed<FunctionId> {
        lexer.take("an earlier function", |word| self.functions.get(word).copied())
    }

    fn intrinsic(
        &self,
        lexer: &mut Lexer<'a>,
        op: IntrinsicOp,
        results: Vec<Value>,
    ) -> Parsed<Statement> {
        let mut addresses = Vec::new();
        while lexer.continues_statement() && lexer.peek().starts_with('@') {
            addresses.push(self.address(lexer)?);
            lexer.accept(",");
        }
        Ok(Statement::Intrinsic(Intrinsic {
            op,
            results,
            addresses,
            operands: self.operands(lexer)?,
        }))
    }

    fn with_result(&self, lexer: &mut Lexer<'a>, result: Value) -> Parsed<Statement> {
        Ok(if lexer.accept("load") {
            Statement::Load { result, address: self.address(lexer)? }
        } else if let Some(op) = family_member::<AtomicOp>(lexer, "atomic.") {
            Statement::Atomic {
                result,
                op,
                ordering: lexer.try_take(Mnemonic::from_word).unwrap_or_default(),
                address: self.address(lexer)?,
                operands: self.operands(lexer)?,
            }
        } else if let Some(op) = family_member::<SubgroupOp>(lexer, "subgroup.") {
            Statement::Subgroup { result, op, operands: self.operands(lexer)? }
        } else if lexer.accept("length") {
            Statement::Compute { result, op: Op::Length(self.memory(lexer)?), operands: Vec::new() }
        } else {
            Statement::Compute {
                result,
                op: lexer.mnemonic("an operation")?,
                operands: self.operands(lexer)?,
            }
        })
    }

    fn without_result(&self, lexer: &mut Lexer<'a>) -> Parsed<Statement> {
        if lexer.accept("store") {
            let address = self.address(lexer)?;
            lexer.expect(",")?;
            Ok(Statement::Store { address, value: self.value(lexer)? })
        } else if lexer.accept("barrier") {
            barrier(lexer)
        } else if lexer.accept("report") {
            let action = lexer.string()?;
            let location = location(lexer)?;
            let operands = self.operands(lexer)?.try_into();
            let operands = operands.map_err(|_| lexer.error("an index and a length"))?;
            Ok(Statement::Report(BoundsReport { operands, action, location }))
        } else if lexer.accept("break") {
            Ok(Statement::Break)
        } else if lexer.accept("continue") {
            Ok(Statement::Continue)
        } else if lexer.accept("return") {
            Ok(Statement::Return(self.operands(lexer)?))
        } else {
            Err(lexer.error("a statement"))
        }
    }
}
