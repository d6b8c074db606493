//! Loads interleaved data by halves, so that no shuffle has to cross the middle of a register.
//!
//! With AVX2 such shuffles are slow, and loading half a register is not. So each 16 bytes that the
//! low half of a result needs are loaded beside those that the high half needs in their place.

use regalloc2::VReg;
use smallvec::SmallVec;
use terna_ir::{Kind, Value};

use super::Selector;
use super::shuffle::{CHUNK, distinct};
use crate::x86::forms::*;
use crate::x86::machine::{Arg, VECTOR};

/// A load, and which 16 of its bytes.
type Half = (Value, u16);

/// The registers that have been asked for, and whose loads the walk has yet to reach.
pub type Pairs = Vec<([Half; 2], VReg)>;

impl Selector<'_> {
    /// Other registers and lanes that hold `lanes`, if those are in several whole-register loads.
    pub fn by_halves(&mut self, lanes: &[(Value, u16)]) -> Option<SmallVec<[(VReg, u8); 32]>> {
        let (first, per_half) = (lanes[0].0, lanes.len() as u16 / 2);
        let is_like_first = |&(source, _): &(Value, u16)| {
            let load = &self.function[source];
            (load.kind, load.ty.lanes, load.ty.bytes()) == (Kind::Load, 2 * per_half, 32)
                && self.notes[source].epoch == self.notes[first].epoch
        };
        if self.target.has_mask_registers() || !lanes.iter().all(is_like_first) {
            return None;
        }
        let (low, high) = lanes.split_at(per_half.into());
        let half_of = |&(source, lane): &(Value, u16)| (source, lane / per_half);
        let [lows, highs] = [low, high].map(|lanes| distinct(lanes.iter().map(half_of)));
        let spreads = lows.len() > 1 && lows.iter().all(|half| !highs.contains(half));
        if !spreads || lows.len() != highs.len() {
            return None;
        }
        let registers: SmallVec<[VReg; 4]> =
            lows.iter().zip(&highs).map(|(&low, &high)| self.pair([low, high])).collect();
        let place = |(position, lane): (usize, &(Value, u16))| {
            let (halves, start) =
                if position < low.len() { (&lows, 0) } else { (&highs, per_half) };
            let number = halves.iter().position(|&half| half == half_of(lane))?;
            Some((registers[number], (start + lane.1 % per_half) as u8))
        };
        lanes.iter().enumerate().map(place).collect()
    }

    fn pair(&mut self, halves: [Half; 2]) -> VReg {
        let known = self.pairs.iter().find(|pair| pair.0 == halves).map(|pair| pair.1);
        known.unwrap_or_else(|| {
            let vreg = self.fresh(VECTOR);
            self.pairs.push((halves, vreg));
            vreg
        })
    }

    /// Loads the pairs that `load` has a part in. The walk meets the later load of each first.
    pub fn load_pairs(&mut self, load: Value) {
        let is_due = |pair: &mut ([Half; 2], VReg)| pair.0.iter().any(|half| half.0 == load);
        for (halves, asked) in self.pairs.extract_if(.., is_due).collect::<Vec<_>>() {
            let [low, high] = halves.map(|(load, half)| {
                let offset = i32::from(half) * i32::from(CHUNK);
                Arg::Memory(self.displaced(self.function[load].args[0], offset))
            });
            let low = Arg::Use(self.vector(VMOVUPS, 16, &[low]), 32);
            self.aliases[asked.vreg()] = self.vector(VINSERTI128, 32, &[low, high, Arg::byte(1)]);
        }
    }
}
