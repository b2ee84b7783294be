//! Vectors of lanes that are narrower than a word, which are held side by side in words.

use super::Writer;
use super::syntax::{arithmetic_type, braced};
use crate::ir::{Scalar, Type};

pub(super) fn is_packed(ty: Type) -> bool {
    matches!(ty, Type::Vector(scalar, _) if scalar.bytes() < 4)
}

fn lanes_in_word(scalar: Scalar) -> usize {
    4 / scalar.bytes() as usize
}

impl Writer<'_> {
    /// The words that hold some lanes. Where those end early, the last word has anything in the rest.
    pub(super) fn pack(&mut self, scalar: Scalar, lanes: &[String]) -> Vec<String> {
        let count = lanes_in_word(scalar);
        let word = |lanes: &[String]| {
            let lanes: Vec<_> = lanes.iter().cycle().take(count).cloned().collect();
            if let Some(word) = self.available.get(&packing(&lanes)) {
                return word.clone();
            }
            let [a, b, c, d] = &lanes[..] else {
                return self.pure(Scalar::U32, "mov.b32", &[&braced(&lanes)]);
            };
            let low = self.pure(Scalar::U32, "prmt.b32", &[a, b, "0x40"]);
            let high = self.pure(Scalar::U32, "prmt.b32", &[c, d, "0x40"]);
            self.pure(Scalar::U32, "prmt.b32", &[&low, &high, "0x5410"])
        };
        lanes.chunks(count).map(word).collect()
    }

    pub(super) fn unpack(&mut self, scalar: Scalar, words: &[String], lane: usize) -> String {
        let count = lanes_in_word(scalar);
        let word = &words[lane / count];
        let keys: Vec<_> = (0..count).map(|lane| format!("{scalar:?} {lane} of {word}")).collect();
        if let Some(known) = self.available.get(&keys[lane % count]) {
            return known.clone();
        }
        let lanes: Vec<_> = if count == 2 {
            let halves = vec![self.register(scalar), self.register(scalar)];
            self.emit(format!("mov.b32 {}, {word}", braced(&halves)));
            halves
        } else {
            (0..4).map(|byte| self.byte_of(word, byte, scalar)).collect()
        };
        for (key, lane) in keys.into_iter().zip(&lanes) {
            self.remember(key, lane);
        }
        self.remember(packing(&lanes), word);
        lanes[lane % count].clone()
    }

    pub(super) fn byte_of(&mut self, word: &str, byte: u32, scalar: Scalar) -> String {
        let opcode = format!("bfe.{}", arithmetic_type(scalar.widened()));
        self.pure(scalar, &opcode, &[word, &(8 * byte).to_string(), "8"])
    }
}

/// The key under which the word that has some lanes is at hand.
fn packing(lanes: &[String]) -> String {
    format!("word of {}", lanes.join(" "))
}
