//! Adds up the parts of a sum, sharing additions with other sums and multiplications among parts.

use super::Id;
use super::lower::{Part, Parts, Writer};
use crate::facts::gcd;
use crate::{Node, Op, Type};

/// Sharing is not looked for in longer sums, nor among more sums than this.
const MAX_PARTS: usize = 24;
const MAX_SUMS: usize = 96;

fn part(node: Node, factor: i64) -> Part {
    Part { node, factor, atom: Id::ZERO, term: 0 }
}

/// Removes and returns the parts whose bits are set in `chosen`.
fn extract(parts: &mut Parts, chosen: u32) -> Parts {
    let is_chosen = |index: usize| chosen >> index & 1 == 1;
    let taken =
        (0..parts.len()).filter(|&index| is_chosen(index)).map(|index| parts[index]).collect();
    let mut indices = 0..;
    parts.retain(|_| !indices.next().is_some_and(is_chosen));
    taken
}

impl Writer<'_> {
    /// The sum of the parts and a constant.
    pub fn total(&mut self, parts: &mut Parts, constant: i64, ty: Type) -> Node {
        if parts.is_empty() {
            return self.constant(constant, ty);
        }
        let whole = self.group(parts, constant != 0, ty);
        self.finish(whole.node, whole.factor, constant, ty)
    }

    /// `node*factor + constant`
    pub fn finish(&mut self, node: Node, factor: i64, constant: i64, ty: Type) -> Node {
        if let (Some((Op::Div, [a, divisor, _])), -1, 0) =
            (self.graph.parts(node), factor, constant)
            && let Some(bits) = self.graph.as_constant(divisor)
        {
            let divisor = self.constant(-ty.elem.signed(bits), ty);
            return self.apply(Op::Div, a, divisor);
        }
        if factor == -1 || factor < 0 && constant != 0 {
            let (constant, scaled) = (self.constant(constant, ty), self.scale(node, -factor, ty));
            return self.apply(Op::Sub, constant, scaled);
        }
        let scaled = self.scale(node, factor, ty);
        if constant == 0 {
            return scaled;
        }
        let constant = self.constant(constant, ty);
        self.apply(Op::Add, scaled, constant)
    }

    fn scale(&mut self, node: Node, factor: i64, ty: Type) -> Node {
        if factor == 1 {
            return node;
        }
        let factor = self.constant(factor, ty);
        self.apply(Op::Mul, node, factor)
    }

    /// The sum as one part. Its factor may be -1 at no cost if `may_negate`.
    fn group(&mut self, parts: &mut Parts, may_negate: bool, ty: Type) -> Part {
        if let [only] = parts[..] {
            return only;
        }
        if let Some(written) =
            self.recall(parts).filter(|whole| may_negate || whole.factor != -1 || parts.len() > 2)
        {
            return written;
        }
        let start = self.memory.parts.len();
        self.memory.parts.extend_from_slice(parts);
        let len = parts.len();
        self.share(parts, ty);
        let whole = self.chain(parts, may_negate, ty);
        self.memory.groups.push((start, len, whole));
        whole
    }

    /// A multiple of a sum that has been written already.
    fn recall(&self, parts: &[Part]) -> Option<Part> {
        self.memory.groups.iter().rev().take(MAX_SUMS).find_map(|&(start, len, whole)| {
            let earlier = &self.memory.parts[start..][..len];
            if len != parts.len() || !earlier.iter().zip(parts).all(|(a, b)| a.node == b.node) {
                return None;
            }
            let times = parts[0].factor / (earlier[0].factor / whole.factor);
            let agrees = |(a, b): (&Part, &Part)| {
                (a.factor / whole.factor).checked_mul(times) == Some(b.factor)
            };
            earlier.iter().zip(parts).all(agrees).then(|| part(whole.node, times))
        })
    }

    /// Replaces each set of parts that another sum also has by its own sum.
    pub fn share(&mut self, parts: &mut Parts, ty: Type) {
        while (3..=MAX_PARTS).contains(&parts.len()) && self.memory.sums.len() > 1 {
            let candidates =
                self.memory.sums.iter().take(MAX_SUMS).map(|&sum| self.overlap(parts, sum));
            let proper =
                candidates.filter(|chosen| (2..parts.len() as u32).contains(&chosen.count_ones()));
            let Some(chosen) = proper.max_by_key(|chosen| (chosen.count_ones(), *chosen)) else {
                break;
            };
            let mut shared = extract(parts, chosen);
            let content = shared.iter().fold(0, |content, part| gcd(part.factor, content));
            shared.iter_mut().for_each(|part| part.factor /= content);
            let whole = self.group(&mut shared, true, ty);
            parts
                .insert(chosen.trailing_zeros() as usize, part(whole.node, whole.factor * content));
        }
    }

    /// The largest set of parts that `sum` has in the same proportions, a bit each.
    fn overlap(&self, parts: &[Part], sum: Id) -> u32 {
        let terms = self.algebra.terms(sum);
        let mut theirs = [0; MAX_PARTS];
        let mut present = 0u32;
        for (index, part) in parts.iter().enumerate() {
            if let Some(term) = terms.iter().take(MAX_PARTS).find(|term| term.atom == part.atom) {
                theirs[index] = i128::from(term.factor);
                present |= 1 << index;
            }
        }
        let mut best = 0u32;
        while present.count_ones() > best.count_ones().max(1) {
            let first = present.trailing_zeros() as usize;
            let agrees = |&index: &usize| {
                theirs[index] != 0
                    && theirs[index] * i128::from(parts[first].term)
                        == theirs[first] * i128::from(parts[index].term)
            };
            let class = (first..parts.len())
                .filter(agrees)
                .fold(1u32 << first, |class, index| class | 1 << index);
            present &= !class;
            best = if class.count_ones() > best.count_ones() { class } else { best };
        }
        best
    }

    /// Adds the parts in order, with one multiplication for all that have the same factor.
    fn chain(&mut self, parts: &mut Parts, may_negate: bool, ty: Type) -> Part {
        let size = parts[0].factor.abs();
        let common = if parts.iter().all(|part| part.factor.abs() == size) { size } else { 1 };
        let mut index = 0;
        while common == 1 && parts.len() <= MAX_PARTS && index < parts.len() {
            let size = parts[index].factor.abs();
            let alike = (0..parts.len()).filter(|&other| parts[other].factor.abs() == size);
            let chosen = alike.fold(0u32, |chosen, other| chosen | 1 << other);
            if size > 1 && chosen.count_ones() > 1 {
                let whole = self.group(&mut extract(parts, chosen), true, ty);
                parts.insert(index, part(whole.node, whole.factor));
            }
            index += 1;
        }
        let multiplied =
            || parts.iter().position(|part| part.factor < -common).filter(|_| !may_negate);
        let (first, common) =
            match parts.iter().position(|part| part.factor > 0).or_else(multiplied) {
                Some(first) => (first, common),
                None => (0, -common),
            };
        let first = parts.remove(first);
        let mut total = self.scale(first.node, first.factor / common, ty);
        for part in parts {
            let factor = if common == 1 { part.factor } else { part.factor / common };
            let scaled = self.scale(part.node, factor.abs(), ty);
            total = self.apply(if factor > 0 { Op::Add } else { Op::Sub }, total, scaled);
        }
        part(total, common)
    }
}
