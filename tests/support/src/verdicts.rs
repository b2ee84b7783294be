//! Small pieces of PTX, each with the rule that it breaks or `valid`.

const HEADER: &str = ".version 9.5\n.target sm_100a\n.address_size 64\n";

/// What a statement in a body may name. Registers are called after their types, as `u32_0`.
const SURROUNDINGS: &str = "\
    .global .align 16 .b8 G[64]; .global .u32 g32; .shared .align 16 .b8 S[64]; .const .align 16 .b8 C[64];\n\
    .func F(){ret;} .func (.param .b32 r) F1(.param .b32 a){ret;} .func (.reg .b32 r) F2(.reg .b32 a){ret;}\n\
    .entry k(.param .u64 P){ .reg .v2 .u32 v2_;\n";

/// One row of a table.
#[derive(Debug)]
pub struct Case<'a> {
    /// The first rule that it breaks, or `valid`.
    pub rule: &'a str,
    /// The piece, with whatever makes it a whole module.
    pub module: String,
}

/// Reads rows of a rule, a place (`body`, `module` or `file`) and text with `\n` for line breaks.
pub fn cases(table: &str) -> impl Iterator<Item = Case<'_>> {
    table.lines().filter_map(|row| {
        let (rule, rest) = row.split_once('\t')?;
        let (place, text) = rest.split_once('\t')?;
        let text = text.replace("\\n", "\n");
        let types = "pred b8 u8 b16 u16 f16 b32 u32 s32 f32 b64 u64 f64".split(' ');
        let registers =
            types.fold(String::new(), |all, ty| all + &format!(".reg .{ty} {ty}_<9>; "));
        let module = match place {
            "body" => format!("{HEADER}{SURROUNDINGS}{registers}LB:\n{text}\n}}\n"),
            "module" => format!("{HEADER}{text}\n"),
            _ => text + "\n",
        };
        Some(Case { rule, module })
    })
}
