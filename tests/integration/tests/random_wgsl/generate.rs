//! Random WGSL whose result is fully defined, so that every translation must give the same one.
//!
//! Floats hold only small whole numbers, which makes their arithmetic exact.

use std::fmt::Write;

/// The words that each thread leaves in `output`.
pub(crate) const WORDS_PER_THREAD: usize = 2;
pub(crate) const THREADS: usize = 16;

pub(crate) const PRELUDE: &str = "
struct Item { id: i32, at: vec3u, list: array<u32, 3> }
struct Shelf { items: array<Item, 2>, grid: mat2x2f, flag: bool }
@group(0) @binding(0) var<storage> input: array<u32>;
@group(0) @binding(1) var<storage> items: array<Item>;
@group(0) @binding(2) var<storage, read_write> output: array<u32>;
const TABLE = array(3u, 1, 4, 1, 5);
var<private> hash: u32;
var<private> count: u32;
var<private> shelf: Shelf;
fn note(x: u32) -> u32 { hash = (hash ^ x) * 16777619 + count; count++; return hash >> 27; }
";

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    U32,
    I32,
}

/// An integer scalar or vector.
#[derive(Clone, Copy, PartialEq)]
struct Type(Kind, usize);

const UINT: Type = Type(Kind::U32, 1);

impl std::fmt::Display for Type {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let letter = if self.0 == Kind::U32 { 'u' } else { 'i' };
        if self.1 == 1 { write!(f, "{letter}32") } else { write!(f, "vec{}{letter}", self.1) }
    }
}

struct Generator {
    random: fastrand::Rng,
    out: String,
    /// What is in scope: its name, its type, and whether it can be assigned to.
    names: Vec<(String, Type, bool)>,
    /// Each takes a value and a pointer of this type, and returns one.
    functions: Vec<Type>,
    serial: usize,
    result: Option<Type>,
}

pub(crate) fn program(seed: u64) -> String {
    let random = fastrand::Rng::with_seed(seed);
    let mut generator = Generator {
        random,
        out: PRELUDE.to_owned(),
        names: Vec::new(),
        functions: Vec::new(),
        serial: 0,
        result: None,
    };
    (0..3).for_each(|_| generator.function());
    generator.names = Vec::new();
    generator.result = None;
    generator.line(format!("@compute @workgroup_size({THREADS}) fn main(@builtin(local_invocation_index) thread: u32) {{ hash = input[thread];"));
    generator.block(3, 9, false);
    generator
        .line("note(items[0].at.x); output[2 * thread] = hash; output[2 * thread + 1] = count; }");
    generator.out
}

impl Generator {
    fn line(&mut self, text: impl AsRef<str>) {
        let _ = writeln!(self.out, "{}", text.as_ref());
    }

    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.random.usize(..options.len())]
    }

    fn ty(&mut self) -> Type {
        Type(self.pick(&[Kind::U32, Kind::I32]), self.pick(&[1, 1, 1, 2, 3, 4]))
    }

    fn fresh(&mut self) -> String {
        self.serial += 1;
        format!("n{}", self.serial)
    }

    fn named(&mut self, wanted: impl Fn(Type, bool) -> bool) -> Option<(String, Type)> {
        let found: Vec<_> =
            self.names.iter().filter(|(_, ty, is_variable)| wanted(*ty, *is_variable)).collect();
        self.random.choice(found).map(|(name, ty, _)| (name.clone(), *ty))
    }

    /// Usually within `length`, and sometimes just outside or anywhere.
    fn index(&mut self, length: usize, depth: u32) -> String {
        let number = self.value(UINT, depth);
        if self.random.u8(..8) == 0 {
            number
        } else {
            format!("{number} % {}", length + self.random.usize(..2))
        }
    }

    /// A `u32` in `shelf`.
    fn place(&mut self, depth: u32) -> String {
        let item = self.index(2, depth);
        let member = self.pick(&["at", "list"]);
        format!("shelf.items[{item}].{member}[{}]", self.index(3, depth))
    }

    /// Never a constant expression, for which overflow and division by zero would be errors.
    fn leaf(&mut self, ty: Type) -> String {
        match self.named(|other, _| other == ty).filter(|_| self.random.u8(..4) > 0) {
            Some((name, _)) => name,
            None if ty.1 == 1 && self.random.bool() => format!("{ty}(hash)"),
            None => {
                let parts: Vec<_> = (0..ty.1)
                    .map(|_| format!("{}(input[{}])", Type(ty.0, 1), self.random.usize(..40)))
                    .collect();
                format!("{ty}({})", parts.join(", "))
            }
        }
    }

    fn value(&mut self, ty: Type, depth: u32) -> String {
        let Some(depth) = depth.checked_sub(1) else { return self.leaf(ty) };
        let a = self.value(ty, depth);
        let unsigned = Type(Kind::U32, ty.1);
        match self.random.u8(..16) {
            0..=2 => format!(
                "({a} {} {})",
                self.pick(&["+", "-", "*", "/", "%", "&", "|", "^"]),
                self.value(ty, depth)
            ),
            3 => format!(
                "({a} {} {ty}({}))",
                self.pick(&["+", "*", "/", "%", "&"]),
                self.pick(&[1, 2, 3, 7, 8, 255, 65_537])
            ),
            // naga, the independent witness, leaves a larger count undefined.
            4 => format!(
                "({a} {} ({} & {unsigned}(31)))",
                self.pick(&["<<", ">>"]),
                self.value(unsigned, depth)
            ),
            5 => {
                let functions = [
                    "abs",
                    "countOneBits",
                    "reverseBits",
                    "firstLeadingBit",
                    "firstTrailingBit",
                    "countLeadingZeros",
                    "countTrailingZeros",
                    "~",
                ];
                format!("{}({a})", self.pick(&functions))
            }
            6 => format!("{}({a}, {})", self.pick(&["min", "max"]), self.value(ty, depth)),
            7 => format!("select({a}, {}, {})", self.value(ty, depth), self.condition(depth)),
            8 => format!("extractBits({a}, {}, {})", self.index(33, depth), self.index(33, depth)),
            9 => format!(
                "insertBits({a}, {}, {}, {})",
                self.value(ty, depth),
                self.index(33, depth),
                self.index(33, depth)
            ),
            10 => format!(
                "({a} + {ty}({}))",
                self.value(
                    Type(if ty.0 == Kind::U32 { Kind::I32 } else { Kind::U32 }, ty.1),
                    depth
                )
            ),
            11 => {
                let lanes = self.random.usize(2..=4);
                let swizzle: String =
                    (0..ty.1).map(|_| self.pick(&['x', 'y', 'z', 'w'][..lanes])).collect();
                format!("({a} - {}.{swizzle})", self.value(Type(ty.0, lanes), depth))
            }
            12 => match self
                .functions
                .iter()
                .rposition(|&other| other == ty)
                .zip(self.named(|other, is_variable| other == ty && is_variable))
            {
                Some((function, (variable, _))) => format!("f{function}({a}, &{variable})"),
                None => a,
            },
            _ => format!("({a} ^ {ty}({}({})))", Type(ty.0, 1), self.word(depth)),
        }
    }

    /// A `u32` from memory, floats, or a call with a side effect.
    fn word(&mut self, depth: u32) -> String {
        match self.random.u8(..9) {
            0 => format!("input[{}]", self.index(40, depth)),
            1 => format!(
                "items[{}].{}[{}]",
                self.index(3, depth),
                self.pick(&["at", "list"]),
                self.index(3, depth)
            ),
            2 => format!("TABLE[{}]", self.index(5, depth)),
            3 => self.place(depth),
            4 => format!("{}[{}]", self.value(Type(Kind::U32, 3), depth), self.index(3, depth)),
            5 => format!(
                "dot({}, {})",
                self.value(Type(Kind::U32, 2), depth),
                self.value(Type(Kind::U32, 2), depth)
            ),
            6 => format!(
                "u32((shelf.grid * vec2f({} & vec2(255u))).y + 0.5)",
                self.value(Type(Kind::U32, 2), depth)
            ),
            _ => format!("note({})", self.value(UINT, depth)),
        }
    }

    fn condition(&mut self, depth: u32) -> String {
        let ty = self.ty();
        let comparison = format!(
            "(({}) {} ({}))",
            self.value(ty, depth),
            self.pick(&["<", "<=", ">", ">=", "==", "!="]),
            self.value(ty, depth)
        );
        let whole = if ty.1 == 1 {
            comparison
        } else {
            format!("{}{comparison}", self.pick(&["all", "any"]))
        };
        match self.random.u8(..6) {
            0 if depth > 0 => format!(
                "({whole} {} {})",
                self.pick(&["&&", "||", "&", "!="]),
                self.condition(depth - 1)
            ),
            1 => format!("({whole} != shelf.flag)"),
            _ => whole,
        }
    }

    fn function(&mut self) {
        let ty = self.ty();
        self.names = vec![("given".into(), ty, false), ("(*lent)".into(), ty, true)];
        self.result = Some(ty);
        self.line(format!(
            "fn f{}(given: {ty}, lent: ptr<function, {ty}>) -> {ty} {{",
            self.functions.len()
        ));
        self.block(2, 3, false);
        let result = self.value(ty, 2);
        self.line(format!("return {result}; }}"));
        self.functions.push(ty);
    }

    /// Statements in the open scope, and then a note of each variable that they declared.
    fn block(&mut self, depth: u32, length: usize, in_loop: bool) {
        let outer = self.names.len();
        (0..length).for_each(|_| self.statement(depth, in_loop));
        for (name, ty, _) in self.names.split_off(outer) {
            self.line(if ty.1 == 1 {
                format!("note(u32({name}));")
            } else {
                format!("note(u32(dot({name}, {ty}(3) + {name})));")
            });
        }
    }

    fn braced(&mut self, head: String, depth: u32, in_loop: bool) {
        self.line(head + " {");
        let length = self.random.usize(1..=3);
        self.block(depth - 1, length, in_loop);
        self.line("}");
    }

    fn statement(&mut self, depth: u32, in_loop: bool) {
        let line = match self.random.u8(..if depth == 0 { 8 } else { 13 }) {
            0..=2 => {
                let name = self.fresh();
                let ty = self.ty();
                let is_variable = self.random.u8(..3) > 0;
                let line = format!(
                    "{} {name} = {};",
                    if is_variable { "var" } else { "let" },
                    self.value(ty, 3)
                );
                self.names.push((name, ty, is_variable));
                line
            }
            3 | 4 => match self.named(|_, is_variable| is_variable) {
                Some((name, ty)) if ty.1 > 1 && self.random.bool() => {
                    format!("{name}[{}] = {};", self.index(ty.1, 1), self.value(Type(ty.0, 1), 2))
                }
                Some((name, ty)) => format!(
                    "{name} {} {};",
                    self.pick(&["=", "+=", "*=", "^=", "/="]),
                    self.value(ty, 3)
                ),
                None => format!("shelf.flag = {};", self.condition(1)),
            },
            5 => format!("{} += {};", self.place(1), self.value(UINT, 2)),
            6 if self.random.bool() => {
                format!("shelf.items[{}] = items[{}];", self.index(2, 1), self.index(3, 1))
            }
            6 => format!(
                "shelf.grid[{}] = vec2f({} % 16);",
                self.index(2, 1),
                self.value(Type(Kind::U32, 2), 1)
            ),
            7 => {
                let jump = match self.result {
                    _ if in_loop => self.pick(&["break;", "continue;"]).to_owned(),
                    Some(ty) => format!("return {};", self.value(ty, 1)),
                    None => "note(1);".to_owned(),
                };
                format!("if {} {{ {jump} }}", self.condition(1))
            }
            8 | 9 => {
                let head = format!("if {}", self.condition(2));
                self.braced(head, depth, in_loop);
                return self.braced("else".into(), depth, in_loop);
            }
            10 => {
                let name = self.fresh();
                let rounds = self.value(UINT, 1);
                self.names.push((name.clone(), UINT, false));
                self.braced(
                    format!("for (var {name} = 0u; {name} < {rounds} % 4; {name}++)"),
                    depth,
                    true,
                );
                return drop(self.names.pop());
            }
            11 => {
                let rounds = self.fresh();
                let carried = self.fresh();
                let first = self.value(UINT, 1);
                self.braced(
                    format!("var {rounds} = 0u; loop {{ let {carried} = {first};"),
                    depth,
                    true,
                );
                format!(
                    "continuing {{ {rounds} += 1 + note({carried}) % 2; break if {rounds} > 2; }} }}"
                )
            }
            _ => {
                let selector = self.index(5, 1);
                self.line(format!("switch {selector} {{"));
                ["case 0, 3:", "default:", "case 1:"]
                    .into_iter()
                    .for_each(|label| self.braced(label.into(), depth, in_loop));
                "}".into()
            }
        };
        self.line(line);
    }
}
