//! Random loops and tests over indices that run up to the ends of their arrays, and past them. A bounds
//! check that is wrongly removed, or wrongly hoisted, changes the result or faults on the embedded device.

use crate::generate::{PRELUDE, THREADS};

struct Generator {
    random: fastrand::Rng,
    /// The integers in scope, as `u32` expressions.
    numbers: Vec<String>,
    serial: usize,
}

pub(crate) fn program(seed: u64) -> String {
    let numbers = ["thread", "few", "any", "arrayLength(&input)", "loose"].map(String::from).into();
    let mut generator = Generator { random: fastrand::Rng::with_seed(seed), numbers, serial: 0 };
    let body: String = (0..10).map(|_| generator.statement(3, 1500)).collect();
    format!(
        "{PRELUDE} @compute @workgroup_size({THREADS}) fn main(@builtin(local_invocation_index) thread: u32) {{
            let few = input[thread] % 44; let any = input[thread + 16];
            var loose = 1u; var own: array<u32, 12>; var wide: array<u32, 80>;
            {body}
            for (var i = 0; i < 80; i++) {{ note(own[i] + wide[i]); }}
            note(items[0].at.x + loose); output[2 * thread] = hash; output[2 * thread + 1] = count;
        }}"
    )
}

impl Generator {
    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.random.usize(..options.len())]
    }

    /// Most often the latest.
    fn number(&mut self) -> String {
        let first = if self.random.bool() { self.numbers.len() - 1 } else { 0 };
        self.numbers[self.random.usize(first..self.numbers.len())].clone()
    }

    fn edge(&mut self) -> u32 {
        self.pick(&[0, 1, 2, 3, 4, 5, 8, 11, 12, 13, 39, 40, 41, 79, 80, 81, 1 << 31, u32::MAX - 1])
    }

    fn index(&mut self, depth: u32) -> String {
        let Some(depth) = depth.checked_sub(1) else { return self.number() };
        let a = self.index(depth);
        let small = self.pick(&[1, 1, 2, 3, 4, 7, 15, 1u32 << 30]);
        match self.random.u8(..10) {
            0..=2 => format!(
                "({a} {} {small}u)",
                self.pick(&["+", "+", "-", "*", "&", "/", "%", "|", "^"])
            ),
            3 | 4 => format!("({a} {} {})", self.pick(&["+", "-", "*"]), self.index(depth)),
            5 => format!("{}({a}, {})", self.pick(&["min", "max"]), self.limit()),
            6 => format!("({a} {} {}u)", self.pick(&["<<", ">>"]), small % 31),
            _ => a,
        }
    }

    fn limit(&mut self) -> String {
        if self.random.bool() { format!("{}u", self.edge()) } else { self.number() }
    }

    fn condition(&mut self, depth: u32) -> String {
        let a = self.index(1);
        let op = self.pick(&["<", "<", "<=", ">", ">=", "==", "!="]);
        let b = self.limit();
        match self.random.u8(..6) {
            0 if depth > 0 => {
                format!("(({a}) {op} ({b}) {} {})", self.pick(&["&&", "||"]), self.condition(0))
            }
            1 => format!("((bitcast<i32>({a})) {op} (bitcast<i32>({b})))"),
            _ => format!("(({a}) {op} ({b}))"),
        }
    }

    fn access(&mut self) -> String {
        let depth = self.random.u32(..3);
        let index = self.index(depth);
        let index = if self.random.u8(..4) == 0 { format!("bitcast<i32>({index})") } else { index };
        match self.random.u8(..7) {
            0 => format!("{}[{index}] += hash | 1;", self.pick(&["own", "wide"])),
            1 => format!("hash = hash * 31 + items[{index}].list[{}];", self.index(0)),
            _ => format!(
                "hash = hash * 31 + {}[{index}];",
                self.pick(&["input", "input", "own", "wide", "TABLE"])
            ),
        }
    }

    /// `trips` is how many its loops may make in all.
    fn block(&mut self, depth: u32, trips: u32) -> String {
        let outer = self.numbers.len();
        let length = self.random.usize(1..=3);
        let body: String = (0..length).map(|_| self.statement(depth - 1, trips)).collect();
        self.numbers.truncate(outer);
        body
    }

    fn repeat(&mut self, depth: u32, trips: u32) -> String {
        self.serial += 1;
        let i = format!("k{}", self.serial);
        let ty = self.pick(&["u32", "i32"]);
        let most = self.pick(&[3, 5, 12, 13, 40, 41, 72, 80, 81, 96]).min(trips.max(2));
        let end = if self.random.bool() {
            most.to_string()
        } else {
            format!("{ty}({} % {})", self.number(), most + 1)
        };
        let start = self.pick(&["0", "0", "1", "thread % 4"]);
        let step = self.pick(&[1, 1, 1, 2, 3]);
        let head = match self.random.u8(..6) {
            0 => format!("var {i} = {ty}(end); {i} > 0; {i}{}", self.pick(&["--", " /= 2"])),
            1 if ty == "i32" => format!("var {i} = {ty}(end); {i} >= -1; {i} -= {step}"),
            2 => format!("var {i} = {ty}({start}); {i} <= {ty}(end); {i} += {step}"),
            _ => format!("var {i} = {ty}({start}); {i} < {ty}(end); {i} += {step}"),
        };
        self.numbers.push(format!("u32({i})"));
        let jump = self.pick(&["", "", "", "", "break;", "continue;"]);
        let jump = if jump.is_empty() {
            String::new()
        } else {
            format!("if {} {{ {jump} }}", self.condition(1))
        };
        let first = self.access();
        let body = self.block(depth, trips / most);
        self.numbers.pop();
        format!("{{ let end = {end}; for ({head}) {{ {first} {jump} {body} }} }}\n")
    }

    fn statement(&mut self, depth: u32, trips: u32) -> String {
        match self.random.u8(..if depth == 0 { 5 } else { 11 }) {
            0 => format!("loose = {};", self.index(1)),
            1 => {
                self.serial += 1;
                let name = format!("n{}", self.serial);
                let value = self.index(2);
                format!("let {} = {value};", self.numbers.push_mut(name))
            }
            2..=4 => self.access(),
            5 | 6 => format!(
                "if {} {{ {} }} else {{ {} }}\n",
                self.condition(1),
                self.block(depth, trips),
                self.block(depth, trips)
            ),
            _ => self.repeat(depth, trips),
        }
    }
}
