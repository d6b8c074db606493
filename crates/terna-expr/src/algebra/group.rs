//! Adds up the parts of a sum, sharing additions with other sums and multiplications among parts.

use smallvec::SmallVec;

use super::lower::{Part, Parts, Writer};
use super::{Id, Term};
use crate::facts::gcd;
use crate::{Node, Op, Type};

/// Sharing is not looked for in longer sums, nor among more sums than this.
const MAX_PARTS: usize = 24;
const MAX_SUMS: usize = 96;

/// A sum of the result, with a bit for each of its atoms, which some may share.
#[derive(Clone, Copy)]
pub(super) struct Sum {
    id: Id,
    atoms: u64,
}

impl Sum {
    pub fn new(id: Id, terms: &[Term]) -> Sum {
        Sum { id, atoms: terms.iter().fold(0, |atoms, term| atoms | Sum::bit(term.atom)) }
    }

    fn bit(atom: Id) -> u64 {
        1 << (atom.index() % 64)
    }

    /// Whether it may have the atoms of at least two of the parts.
    fn may_overlap(self, parts: &[Part]) -> bool {
        parts.iter().filter(|part| self.atoms & Sum::bit(part.atom) != 0).count() > 1
    }
}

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
        let whole =
            if let [only] = parts[..] { only } else { self.group(parts, constant != 0, ty) };
        self.finish(whole.node, whole.factor, constant, ty)
    }

    /// `node*factor + constant`
    pub fn finish(&mut self, node: Node, factor: i64, constant: i64, ty: Type) -> Node {
        if (factor, constant) == (-1, 0)
            && let Some((Op::Div, [a, divisor, _])) = self.graph.parts(node)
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

    #[inline(always)]
    fn scale(&mut self, node: Node, factor: i64, ty: Type) -> Node {
        if factor == 1 {
            return node;
        }
        let factor = self.constant(factor, ty);
        self.apply(Op::Mul, node, factor)
    }

    /// The sum of several parts as one. Its factor may be -1 at no cost if `may_negate`.
    fn group(&mut self, parts: &mut Parts, may_negate: bool, ty: Type) -> Part {
        if let Some(written) =
            self.recall(parts).filter(|whole| may_negate || whole.factor != -1 || parts.len() > 2)
        {
            return written;
        }
        let start = self.memory.parts.len();
        self.memory.parts.extend(parts.iter().copied());
        let len = parts.len();
        if len > 2 {
            self.share(parts, ty);
        }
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
            let sums = self.memory.sums.iter().take(MAX_SUMS).filter(|sum| sum.may_overlap(parts));
            let overlaps = sums.map(|sum| self.overlap(parts, sum.id));
            let proper = overlaps.filter(|(count, _)| (2..parts.len()).contains(count));
            let Some((_, chosen)) = proper.max() else { break };
            let mut shared = extract(parts, chosen);
            let content = shared.iter().fold(0, |content, part| gcd(part.factor, content));
            shared.iter_mut().for_each(|part| part.factor /= content);
            let whole = self.group(&mut shared, true, ty);
            parts
                .insert(chosen.trailing_zeros() as usize, part(whole.node, whole.factor * content));
        }
    }

    /// The largest set of parts that `sum` has in the same proportions: its size, and a bit each.
    fn overlap(&self, parts: &[Part], sum: Id) -> (usize, u32) {
        let terms = self.algebra.terms(sum);
        let terms = &terms[..terms.len().min(MAX_PARTS)];
        // Each class of parts has the factors of its first, in the parts and in `sum`.
        let mut classes = SmallVec::<[(i64, i64, usize, u32); 4]>::new();
        for (index, part) in parts.iter().enumerate() {
            let Some(term) = terms.iter().find(|term| term.atom == part.atom) else { continue };
            let product = |a: i64, b: i64| i128::from(a) * i128::from(b);
            let agrees = |ours, theirs| product(term.factor, ours) == product(theirs, part.term);
            match classes.iter_mut().find(|class| agrees(class.0, class.1)) {
                Some((_, _, count, chosen)) => {
                    (*count, *chosen) = (*count + 1, *chosen | 1 << index)
                }
                None => classes.push((part.term, term.factor, 1, 1 << index)),
            }
        }
        let sets = classes.iter().map(|&(_, _, count, chosen)| (count, chosen));
        sets.fold((0, 0), |best, set| if set.0 > best.0 { set } else { best })
    }

    /// Makes one part of those that have the same factor, but for its sign.
    fn group_alike(&mut self, parts: &mut Parts, ty: Type) {
        let mut index = 0;
        while let Some(size) = parts.get(index).map(|part| part.factor.abs()) {
            let is_alike = |other: &usize| parts[*other].factor.abs() == size;
            if size > 1 && (index + 1..parts.len()).any(|other| is_alike(&other)) {
                let alike = (index..parts.len()).filter(is_alike);
                let chosen = alike.fold(0u32, |chosen, other| chosen | 1 << other);
                let whole = self.group(&mut extract(parts, chosen), true, ty);
                parts.insert(index, part(whole.node, whole.factor));
            }
            index += 1;
        }
    }

    /// Adds the parts in order, with one multiplication for all that have the same factor.
    fn chain(&mut self, parts: &mut Parts, may_negate: bool, ty: Type) -> Part {
        let size = parts[0].factor.abs();
        let common = if parts.iter().all(|part| part.factor.abs() == size) { size } else { 1 };
        if common == 1 && (3..=MAX_PARTS).contains(&parts.len()) {
            self.group_alike(parts, ty);
        }
        let parts = &parts[..];
        let multiplied =
            || parts.iter().position(|part| part.factor < -common).filter(|_| !may_negate);
        let (first, common) =
            match parts.iter().position(|part| part.factor > 0).or_else(multiplied) {
                Some(first) => (first, common),
                None => (0, -common),
            };
        let reduced = |part: &Part| if common == 1 { part.factor } else { part.factor / common };
        let mut total = self.scale(parts[first].node, reduced(&parts[first]), ty);
        for (_, part) in parts.iter().enumerate().filter(|(index, _)| *index != first) {
            let factor = reduced(part);
            let scaled = self.scale(part.node, factor.abs(), ty);
            total = self.apply(if factor > 0 { Op::Add } else { Op::Sub }, total, scaled);
        }
        part(total, common)
    }
}
