//! Load and store merging: making one access of up to 128 bits from neighbouring ones.
//!
//! The merged access has one bounds check, that of its last part. Where that fails the parts run as they were, so
//! each keeps its own result at the end of a buffer. An alignment that is not known is tested too, if all lanes
//! of a subgroup get the same answer. Otherwise most subgroups would take both ways.

mod access;

use foldhash::{HashMap, HashSet};

use self::access::{Access, Check, Definitions};
use super::access_splitting::is_native;
use crate::analysis::alignment::Alignments;
use crate::analysis::uniformity::Uniformity;
use crate::capabilities::VectorAccesses;
use crate::compute::Compute;
use crate::control::Control;
use crate::emit::Emit;
use crate::ir::{Address, Footprint, Kernel, MemoryId, Op, Statement, Type, Value, Wait};
use crate::rewrite::{Rewriter, rewrite_blocks};

/// An access moves past at most so many statements.
const MAX_DISTANCE: usize = 256;

/// Loads go first and stores after them, since a load that moves up could pass a store that moves down.
pub(super) fn run(kernel: &mut Kernel, target: &VectorAccesses) {
    for merges_stores in [false, true] {
        let mut definitions = Definitions::default();
        let mut candidates = 0;
        kernel.walk(|statement| match statement {
            Statement::Compute { result, op, operands } if !result.scalar().is_float() => {
                definitions.insert(*result, (*op, operands.clone()));
            }
            Statement::Load { address, .. } | Statement::Store { address, .. } => {
                let is_store = matches!(statement, Statement::Store { .. });
                candidates += u32::from(
                    is_store == merges_stores && !kernel.memory(address.memory).is_private(),
                );
            }
            _ => {}
        });
        if candidates > 1 {
            let alignments = Alignments::new(kernel);
            let uniformity = Uniformity::new(kernel);
            let merger = Merger { target, merges_stores, definitions, alignments, uniformity };
            rewrite_blocks(kernel, |code, block| merger.merge_in(code, block));
        }
    }
}

struct Merger<'a> {
    target: &'a VectorAccesses,
    merges_stores: bool,
    definitions: Definitions,
    alignments: Alignments,
    uniformity: Uniformity,
}

/// Accesses that become one, in the order of their addresses.
struct Group {
    parts: Vec<Access>,
    ty: Type,
    /// The term whose alignment must be tested, if there is one.
    tested_term: Option<usize>,
}

impl Group {
    /// Loads move up to the first of them, and stores down to the last.
    fn position(&self) -> usize {
        let positions = self.parts.iter().map(|part| part.position);
        if self.parts[0].is_store { positions.max() } else { positions.min() }.unwrap_or(0)
    }
}

impl Merger<'_> {
    fn merge_in(&self, code: &mut Rewriter<'_>, block: Vec<Statement>) {
        let access = |(position, statement)| Access::of(&self.definitions, position, statement);
        let accesses: Vec<_> = block.iter().enumerate().map(access).collect();
        let mut groups = HashMap::default();
        let mut merged = HashSet::default();
        let families = families(code.kernel, &block, &accesses).into_iter();
        for family in families.filter(|family| family[0].is_store == self.merges_stores) {
            let mut rest = &family[..];
            while !rest.is_empty() {
                let widest = (1..=4).rev().map(|power| 1 << power).find_map(|count| {
                    let group = self.group(code.kernel, rest.get(..count)?)?;
                    can_move(code.kernel, &block, &accesses, &group).then_some(group)
                });
                rest = &rest[widest.as_ref().map_or(1, |group| group.parts.len())..];
                if let Some(group) = widest {
                    merged.extend(group.parts.iter().map(|part| part.position));
                    groups.insert(group.position(), group);
                }
            }
        }
        for (position, statement) in block.into_iter().enumerate() {
            match groups.get(&position) {
                Some(group) => emit(code, group),
                None if merged.contains(&position) => {}
                None => code.push(statement),
            }
        }
    }

    /// Some accesses of one family as a group, if they follow one another and may be aligned.
    fn group(&self, kernel: &Kernel, parts: &[Access]) -> Option<Group> {
        let first = &parts[0];
        let lanes = u8::try_from(parts.len() as u32 * first.ty().components()).ok()?;
        let ty = Type::Vector(first.ty().scalar(), lanes);
        let bytes = ty.bytes();
        let memory = kernel.memory(first.address.memory);
        let wide = Address {
            align: memory.variable().map_or(16, |it| it.alignment()),
            ..first.address.clone()
        };
        let is_contiguous = parts.windows(2).all(|pair| pair[0].end() == pair[1].start());
        if bytes > 16 || !is_contiguous || !is_native(kernel, self.target, &wide, ty) {
            return None;
        }
        let base = first.base();
        let is_aligned =
            |term: usize| self.alignments.is_multiple(base[term].index, base[term].stride, bytes);
        let unaligned: Vec<_> = (0..base.len()).filter(|&term| !is_aligned(term)).collect();
        let tested_term = match unaligned[..] {
            [] if first.start().is_multiple_of(bytes) => None,
            [term] if bytes == 16 && base[term].stride == first.ty().bytes() => {
                let is_uniform = self.has_uniform_rest(base[term].index, parts.len() as u64, 4);
                Some(is_uniform.then_some(term)?)
            }
            _ => return None,
        };
        Some(Group { parts: parts.to_vec(), ty, tested_term })
    }

    /// Whether all lanes of a subgroup have one remainder of a value by a power of two.
    fn has_uniform_rest(&self, value: Value, by: u64, depth: u32) -> bool {
        self.alignments.is_multiple(value, 1, by)
            || self.uniformity.is_uniform(value)
            || self.definitions.get(&value).is_some_and(|(op, operands)| {
                matches!(op, Op::Add | Op::Subtract)
                    && depth > 0
                    && operands.iter().all(|&it| self.has_uniform_rest(it, by, depth - 1))
            })
    }
}

/// Whether nothing may move past a statement.
fn is_fence(statement: &Statement) -> bool {
    let effects = statement.effects();
    effects.branches || effects.synchronizes || effects.waits != Wait::Nobody
}

/// The accesses that differ only in a constant and have no fence between them, each in the order of its addresses.
fn families(kernel: &Kernel, block: &[Statement], accesses: &[Option<Access>]) -> Vec<Vec<Access>> {
    let mut families = Vec::<Vec<Access>>::new();
    let mut open = HashMap::default();
    for (statement, access) in block.iter().zip(accesses) {
        if is_fence(statement) {
            open.clear();
        }
        let Some(access) =
            access.as_ref().filter(|it| !kernel.memory(it.address.memory).is_private())
        else {
            continue;
        };
        let key = (access.address.memory, access.is_store, access.ty(), access.base());
        let index = *open.entry(key).or_insert_with(|| {
            families.push(Vec::new());
            families.len() - 1
        });
        families[index].push(access.clone());
    }
    families.iter_mut().for_each(|family| family.sort_by_key(Access::start));
    families
}

/// Whether each part can move to the group's position.
fn can_move(
    kernel: &Kernel,
    block: &[Statement],
    accesses: &[Option<Access>],
    group: &Group,
) -> bool {
    let target = group.position();
    let may_overlap = |a: MemoryId, b: MemoryId| {
        a == b
            || (kernel.may_overlap
                && [a, b].iter().all(|&it| kernel.memory(it).binding().is_some()))
    };
    let is_in_the_way = |part: &Access, position: usize| {
        let effects = block[position].effects();
        let touches = |footprint| match footprint {
            Footprint::Nothing => false,
            Footprint::Memory(memory) => may_overlap(memory, part.address.memory),
            Footprint::Memories(_) | Footprint::Callee(_) => true,
        };
        let is_elsewhere = accesses[position].as_ref().is_some_and(|other| {
            other.address.memory == part.address.memory
                && other.base() == part.base()
                && (other.end() <= part.start() || part.end() <= other.start())
        });
        let conflicts = touches(effects.writes) || (part.is_store && touches(effects.reads));
        let mut inputs = part.checks.iter().flat_map(|check| check.inputs());
        let is_needed = !part.is_store && inputs.any(|it| block[position].results().contains(&it));
        (conflicts && !is_elsewhere) || is_needed
    };
    group.parts.iter().all(|part| {
        let passed =
            if part.is_store { part.position + 1..target + 1 } else { target..part.position };
        passed.len() <= MAX_DISTANCE
            && !passed.into_iter().any(|position| is_in_the_way(part, position))
    })
}

/// The checks of all the parts, without those that the last one's imply.
///
/// Where the group is aligned, the index of its first part is a multiple of their number. So no later one has
/// wrapped around, and each is below the last.
fn checks_of(group: &Group) -> Vec<Check> {
    let first = &group.parts[0];
    let count = group.parts.len() as u32;
    let part_bytes = first.ty().bytes();
    let base = first.base();
    let aligned_terms = group.tested_term.map_or(&base[..], |term| &base[term..=term]);
    let counts_parts =
        |root| aligned_terms.iter().any(|it| it.index == root && it.stride == part_bytes);
    let phase = (first.start() / part_bytes % u64::from(count)) as u32;
    let last_checks = &group.parts[group.parts.len() - 1].checks;
    let mut checks = Vec::new();
    for (position, part) in (0..).zip(&group.parts) {
        for &check in &part.checks {
            let is_implied = matches!(check, Check::Below { index, length } if {
                let last = access::Sum { addend: index.addend + (count - 1 - position), ..index };
                counts_parts(index.root)
                    && index.addend % count == (phase + position) % count
                    && last != index
                    && last_checks.contains(&Check::Below { index: last, length })
            });
            if !is_implied && !checks.contains(&check) {
                checks.push(check);
            }
        }
    }
    checks
}

fn emit(code: &mut Rewriter<'_>, group: &Group) {
    let Group { parts, ty, tested_term } = group;
    let first = &parts[0];
    let mut is_whole = Check::all(code, &checks_of(group));
    if let Some(term) = *tested_term {
        let index = code.add(
            first.indices[term].root,
            Value::uint((first.start() / first.ty().bytes()) as u32),
        );
        let rest = code.and(index, Value::uint(parts.len() as u32 - 1));
        let is_aligned = code.equal(rest, Value::uint(0));
        is_whole = code.and(is_whole, is_aligned);
    }
    let whole = |code: &mut Rewriter<'_>, guard: Option<Value>| {
        let address = Address { align: ty.bytes(), guard, ..first.place(code) };
        if first.is_store {
            let lanes: Vec<_> = parts.iter().flat_map(|part| code.lanes(part.value)).collect();
            let vector = code.construct(&lanes);
            code.store(address, vector);
            return Vec::new();
        }
        let vector = code.load(*ty, address);
        code.lanes(vector)
    };
    let one_by_one = |code: &mut Rewriter<'_>| {
        let mut lanes = Vec::new();
        for part in parts {
            let guard = Some(Check::all(code, &part.checks)).filter(|_| !part.checks.is_empty());
            let address = Address { guard, ..part.place(code) };
            if part.is_store {
                code.store(address, part.value);
            } else {
                let loaded = code.load(part.ty(), address);
                lanes.extend(code.lanes(loaded));
            }
        }
        lanes
    };
    let lanes = if tested_term.is_none() && parts.iter().all(|part| part.checks == first.checks) {
        whole(code, Some(is_whole).filter(|_| !first.checks.is_empty()))
    } else {
        code.choose(is_whole, |code| whole(code, None), one_by_one)
    };
    for (part, own) in parts.iter().zip(lanes.chunks(first.ty().components() as usize)) {
        let loaded = code.construct(own);
        code.replace(part.value, loaded);
    }
}

#[cfg(test)]
mod tests {
    use hal_core::Format;

    use super::super::dead_code;
    use super::super::testing::{capabilities, check, check_unchanged};
    use crate::ir::Kernel;

    fn merge(kernel: &mut Kernel) {
        super::run(kernel, &capabilities(Format::Ptx).vectors);
        dead_code::run(kernel);
    }

    fn clearing_two(step: u32, between: &str) -> String {
        format!(
            "
            @x = storage(read_write) argument(0) stride(8) element(f64)
            fn f(%t: u32) {{
                %n: u32 = length @x
                %i: u32 = multiply %t, {step}u32
                %has_first: bool = less %i, %n
                store @x[%i * 8] align 8 when %has_first, 0.0f64
                {between}
                %j: u32 = add %i, 1u32
                %has_second: bool = less %j, %n
                store @x[%j * 8] align 8 when %has_second, 1.0f64
            }}
            fn main() {{
                %t: u32 = local_id.x
                call f(%t)
            }}"
        )
    }

    #[test]
    fn aligned_neighbours_have_one_check_and_keep_their_own_at_the_edge() {
        check(
            merge,
            &clearing_two(2, ""),
            "
            @x = storage(read_write) argument(0) stride(8) element(f64)
            fn f(%t: u32) {
                %n: u32 = length @x
                %i: u32 = multiply %t, 2u32
                %0: u32 = add %i, 1u32
                %1: bool = less %0, %n
                if %1 {
                    %2: f64x2 = construct 0.0f64, 1.0f64
                    store @x[%i * 8] align 16, %2
                } else {
                    %3: bool = less %i, %n
                    store @x[%i * 8] align 8 when %3, 0.0f64
                    %4: u32 = add %i, 1u32
                    %5: bool = less %4, %n
                    %6: u32 = add %i, 1u32
                    store @x[%6 * 8] align 8 when %5, 1.0f64
                }
            }
            fn main() {
                %t: u32 = local_id.x
                call f(%t)
            }",
        );
    }

    #[test]
    fn nothing_merges_that_may_be_misaligned_or_would_pass_another_access() {
        check_unchanged(merge, &clearing_two(3, ""));
        check_unchanged(merge, &clearing_two(2, "store @x[%t * 8] align 8, 2.0f64"));
        check_unchanged(merge, &clearing_two(2, "barrier workgroup"));
    }
}
