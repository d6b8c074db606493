//! Moves lanes within and between vector registers.
//!
//! Every rearrangement becomes a list of the bytes that it takes, and [`Selector::shuffle`] finds
//! instructions for any such list.

use regalloc2::VReg;
use smallvec::SmallVec;
use terna_ir::{Type, Value};

use super::Selector;
use super::integer::word;
use super::operand::size;
use crate::patterns::{Saturation, joined_registers, lane_source};
use crate::x86::forms::*;
use crate::x86::machine::{Arg, GENERAL, Opcode, VECTOR};

/// For each lane of a result, the register that it comes from and its lane there.
type Picks = SmallVec<[(VReg, u8); 64]>;
type Bytes = SmallVec<[u8; 64]>;

/// Most AVX2 shuffles work within each chunk of this many bytes.
pub const CHUNK: u8 = 16;

/// The picks of bytes that make these picks of lanes of `size` bytes.
pub fn lanes_of(size: u8, lanes: impl IntoIterator<Item = (VReg, u8)>) -> Picks {
    let bytes = |(vreg, lane): (VReg, u8)| (0..size).map(move |byte| (vreg, lane * size + byte));
    lanes.into_iter().flat_map(bytes).collect()
}

fn is_run(picks: &[(VReg, u8)]) -> bool {
    picks.iter().zip(picks[0].1..).all(|(&pick, at)| pick == (picks[0].0, at))
}

/// The different items, in the order in which they first appear.
pub fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> SmallVec<[T; 8]> {
    let mut seen = SmallVec::new();
    for item in items {
        if !seen.contains(&item) {
            seen.push(item);
        }
    }
    seen
}

/// A vector of `bytes` bytes with these numbers in lanes of `size` bytes.
fn indices(numbers: impl Iterator<Item = u8>, size: u8, bytes: u8) -> Bytes {
    let mut table = Bytes::from_elem(0, bytes.into());
    table.iter_mut().step_by(size.into()).zip(numbers).for_each(|(byte, number)| *byte = number);
    table
}

/// The immediate that chooses among four lanes for each of four.
fn selector(lanes: impl DoubleEndedIterator<Item = u8>) -> Arg {
    Arg::byte(lanes.rev().fold(0, |bits, lane| bits << 2 | (lane % 4)))
}

impl Selector<'_> {
    /// Selects a slice or an interleaving.
    pub fn rearrange(&mut self, value: Value) -> VReg {
        let ty = self.ty(value);
        let sources: SmallVec<[(Value, u16); 32]> = (0..ty.lanes)
            .map(|lane| lane_source(self.function, self.target, value, lane))
            .collect();
        let mut registers: SmallVec<[(Value, VReg); 4]> = SmallVec::new();
        let lanes = self.by_halves(&sources).unwrap_or_else(|| {
            let in_register = |&(source, lane): &(Value, u16)| {
                let known = registers.iter().find(|entry| entry.0 == source).map(|entry| entry.1);
                let vreg = known.unwrap_or_else(|| self.in_vector(source));
                registers.extend(known.is_none().then_some((source, vreg)));
                (vreg, lane as u8)
            };
            sources.iter().map(in_register).collect()
        });
        let picks = lanes_of(ty.lane().bytes() as u8, lanes);
        let vector = self.shuffle(&picks);
        if self.class(ty) == GENERAL { self.in_general(vector, ty) } else { vector }
    }

    pub fn broadcast(&mut self, scalar: Value, ty: Type) -> VReg {
        let lane = ty.lane().bytes() as u8;
        let is_loaded = self.is_foldable(scalar, lane);
        if !is_loaded && self.class(ty.lane()) == GENERAL && self.target.has_mask_registers() {
            let form = [
                VPBROADCASTB_GENERAL,
                VPBROADCASTW_GENERAL,
                VPBROADCASTD_GENERAL,
                VPBROADCASTQ_GENERAL,
            ][width(ty)];
            let scalar = self.used(scalar, word(ty.lane()));
            return self.vector(form, size(ty), &[scalar]);
        }
        let source = match is_loaded {
            true => self.source(scalar, lane),
            false => Arg::Use(self.in_vector(scalar), 16),
        };
        let form = [VPBROADCASTB, VPBROADCASTW, VPBROADCASTD, VPBROADCASTQ][width(ty)];
        self.vector(form, size(ty), &[source])
    }

    /// Joins two values of one type.
    pub fn concat(&mut self, low: Value, high: Value) -> VReg {
        let (ty, low) = (self.ty(low), self.in_vector(low));
        let half = ty.bytes() as u8;
        if self.class(ty) == GENERAL || half < CHUNK && self.is_foldable(high, half) {
            let read = if self.is_foldable(high, half) { half } else { word(ty) };
            let args = [Arg::Use(low, 16), self.source(high, read), Arg::byte(1)];
            return self.vector(
                [VPINSRB, VPINSRW, VPINSRD, VPINSRQ][half.ilog2() as usize],
                16,
                &args,
            );
        }
        if half < CHUNK {
            let unpack = [VPUNPCKLBW, VPUNPCKLWD, VPUNPCKLDQ, VPUNPCKLQDQ][half.ilog2() as usize];
            let high = self.in_vector(high);
            return self.combine(unpack, 16, low, high);
        }
        let args = [Arg::Use(low, 2 * half), self.source(high, half), Arg::byte(1)];
        self.vector(if half == CHUNK { VINSERTI128 } else { VINSERTI64X4 }, 2 * half, &args)
    }

    /// Narrows the lanes of one or more registers into one.
    pub fn narrow(&mut self, wide: Value, ty: Type) -> VReg {
        let parts = joined_registers(self.function, self.target, wide);
        let part = self.ty(parts[0]);
        match Saturation::of(self.function, &parts, ty.bits()) {
            Some((saturation, operands)) => {
                let registers = operands.iter().map(|&operand| self.reg(operand)).collect();
                self.pack(registers, part, ty, saturation)
            }
            None if part.bits() < 64 && parts.len() > 1 && !self.target.has_mask_registers() => {
                let registers =
                    parts.iter().map(|&p| self.with_splat(VPAND, p, ty.elem.mask())).collect();
                self.pack(registers, part, ty, Saturation::Unsigned)
            }
            _ => {
                let ratio = (part.bits() / ty.bits()) as u8;
                let registers: SmallVec<[VReg; 8]> = parts.iter().map(|&p| self.reg(p)).collect();
                let low_ends =
                    |&vreg: &VReg| (0..part.lanes as u8).map(move |lane| (vreg, lane * ratio));
                self.shuffle(&lanes_of(
                    ty.lane().bytes() as u8,
                    registers.iter().flat_map(low_ends),
                ))
            }
        }
    }

    /// Narrows registers of type `part` with saturation, a halving at a time. The instructions
    /// work within chunks, so a last shuffle puts the lanes in order.
    fn pack(
        &mut self,
        mut registers: SmallVec<[VReg; 4]>,
        part: Type,
        ty: Type,
        last: Saturation,
    ) -> VReg {
        let bytes = size(part);
        // Which register each lane is in, and where.
        let mut places: SmallVec<[(u8, u8); 64]> = (0..ty.lanes)
            .map(|lane| ((lane / part.lanes) as u8, (lane % part.lanes) as u8))
            .collect();
        let mut bits = part.bits();
        while bits > ty.bits() {
            let is_unsigned = last == Saturation::Unsigned && bits == 2 * ty.bits();
            let forms = if bits == 32 { [VPACKSSDW, VPACKUSDW] } else { [VPACKSSWB, VPACKUSWB] };
            let form = forms[usize::from(is_unsigned)];
            let pack = |pair: &[VReg]| self.combine(form, bytes, pair[0], pair[pair.len() - 1]);
            registers = registers.chunks(2).map(pack).collect();
            let per_chunk = (8 * u32::from(CHUNK) / bits) as u8;
            for (register, lane) in &mut places {
                *lane += (*lane / per_chunk + *register % 2) * per_chunk;
                *register /= 2;
            }
            bits /= 2;
        }
        let lanes = places.iter().map(|&(register, lane)| (registers[usize::from(register)], lane));
        self.shuffle(&lanes_of(ty.lane().bytes() as u8, lanes))
    }

    /// A register whose low chunk is this chunk of `vector`.
    pub fn chunk(&mut self, vector: VReg, number: u8) -> VReg {
        let bytes = if number == 1 { 32 } else { 64 };
        let args = [Arg::Use(vector, bytes), Arg::byte(number)];
        if number == 0 {
            vector
        } else {
            self.define(Opcode::Vector(VEXTRACTI128, bytes), VECTOR, 16, &args)
        }
    }

    /// A register with these bytes, whose number is a power of two.
    pub fn shuffle(&mut self, picks: &[(VReg, u8)]) -> VReg {
        let ((source, start), length) = (picks[0], picks.len() as u8);
        if is_run(picks) && start % length == 0 {
            if (start, length) == (32, 32) {
                let args = [Arg::Use(source, 64), Arg::byte(1)];
                return self.define(Opcode::Vector(VEXTRACTI64X4, 64), VECTOR, 32, &args);
            }
            let chunk = self.chunk(source, start / CHUNK);
            let args = [Arg::Use(chunk, 16), Arg::byte(start % CHUNK)];
            return if start % CHUNK == 0 { chunk } else { self.vector(VPSRLDQ, 16, &args) };
        }
        let moves_whole = |&lane: &u8| {
            lane <= length
                && picks.chunks(lane.into()).all(|run| run[0].1 % lane == 0 && is_run(run))
        };
        let lane = [8, 4, 2].into_iter().find(moves_whole).unwrap_or(1);
        let in_lanes = |lane: u8| -> Picks {
            picks.iter().step_by(lane.into()).map(|&(vreg, byte)| (vreg, byte / lane)).collect()
        };
        let reach = picks.iter().map(|pick| pick.1 + 1).max().unwrap_or_default();
        let bytes = reach.max(length).max(CHUNK).next_power_of_two();
        match lane {
            _ if self.target.has_mask_registers() => self.permute(in_lanes(lane), lane, bytes),
            4.. => self.shuffle_doublewords(&in_lanes(4), bytes),
            _ => self.shuffle_bytes(picks),
        }
    }

    /// AVX-512 takes any lanes from two registers at once, so it merges the sources in pairs.
    fn permute(&mut self, mut picks: Picks, lane: u8, bytes: u8) -> VReg {
        // There is no 16-byte `vpermd`.
        let (bytes, size) = (bytes.max(32), lane.ilog2() as usize);
        let mut sources = distinct(picks.iter().map(|pick| pick.0));
        if let [only] = sources[..] {
            let table =
                self.table_in_register(&indices(picks.iter().map(|pick| pick.1), lane, bytes));
            let form = [VPERMB, VPERMW, VPERMD, VPERMQ][size];
            return self.vector(form, bytes, &[table, Arg::Source(only, bytes)]);
        }
        let merge = Opcode::Vector([VPERMT2B, VPERMT2W, VPERMT2D, VPERMT2Q][size], bytes);
        while sources.len() > 1 {
            // What a pair puts in the lanes of other pairs does not matter, so all share a table.
            let number = |&(vreg, at): &(VReg, u8)| {
                let is_second =
                    sources.iter().position(|&source| source == vreg).is_some_and(|n| n % 2 == 1);
                at + u8::from(is_second) * (bytes / lane)
            };
            let table = self.table_in_register(&indices(picks.iter().map(number), lane, bytes));
            let mut merged: SmallVec<[VReg; 8]> = SmallVec::new();
            for pair in sources.chunks(2) {
                let &[a, b] = pair else {
                    merged.push(pair[0]);
                    continue;
                };
                let both = self.update(merge, a, bytes, &[table, Arg::Source(b, bytes)]);
                let taken = picks.iter_mut().zip(0..).filter(|(pick, _)| pair.contains(&pick.0));
                taken.for_each(|(pick, position)| *pick = (both, position));
                merged.push(both);
            }
            sources = merged;
        }
        sources[0]
    }

    fn shuffle_doublewords(&mut self, picks: &[(VReg, u8)], bytes: u8) -> VReg {
        let sources = distinct(picks.iter().map(|pick| pick.0));
        let lanes_from =
            |source| picks.iter().filter(move |pick| pick.0 == source).map(|pick| pick.1);
        let &[a, b, ..] = &sources[..] else {
            return self.permute_doublewords(sources[0], picks, bytes);
        };

        // Where it can, one instruction first gathers what is wanted from two of the sources.
        let [from_a, from_b] =
            [a, b].map(|source| lanes_from(source).fold(0u8, |set, at| set | 1 << at));
        let [slots_a, slots_b] = [a, b].map(|source| distinct(lanes_from(source).map(|at| at % 4)));
        let both = [Arg::Use(a, bytes), Arg::Source(b, bytes)];
        let mut picks = Picks::from_slice(picks);
        let from_either = picks.iter_mut().filter(|pick| pick.0 == a || pick.0 == b);
        if from_a & from_b == 0 {
            let merged = self.vector(VPBLENDD, bytes, &[both[0], both[1], Arg::byte(from_b)]);
            from_either.for_each(|pick| pick.0 = merged);
        } else if slots_a.len() <= 2 && slots_b.len() <= 2 {
            let slots =
                [slots_a[0], slots_a[slots_a.len() - 1], slots_b[0], slots_b[slots_b.len() - 1]];
            let merged =
                self.vector(VSHUFPS, bytes, &[both[0], both[1], selector(slots.into_iter())]);
            for (vreg, at) in from_either {
                let half = if *vreg == a { 0 } else { 2 };
                let slot = half + u8::from(slots[usize::from(half)] != *at % 4);
                (*vreg, *at) = (merged, *at / 4 * 4 + slot);
            }
        } else {
            // Otherwise both are moved into place, where they no longer collide.
            for source in [a, b] {
                let placed = self.permute_doublewords(source, &picks, bytes);
                let positions = picks.iter_mut().zip(0..).filter(|(pick, _)| pick.0 == source);
                positions.for_each(|(pick, position)| *pick = (placed, position));
            }
        }
        self.shuffle_doublewords(&picks, bytes)
    }

    /// Moves the picks from `source` into place. The other lanes get anything.
    fn permute_doublewords(&mut self, source: VReg, picks: &[(VReg, u8)], bytes: u8) -> VReg {
        let lane = |position: u8| match picks.get(usize::from(position)) {
            Some(&(vreg, at)) if vreg == source => at,
            _ => position,
        };
        let all = 0..bytes / 4;
        let operand = Arg::Source(source, bytes);
        if all.clone().all(|position| lane(position) == position) {
            source
        } else if all
            .clone()
            .all(|position| lane(position) == lane(position % 4) % 4 + position / 4 * 4)
        {
            self.vector(VPSHUFD, bytes, &[operand, selector((0..4).map(lane))])
        } else if (0..4)
            .all(|pair| lane(2 * pair) % 2 == 0 && lane(2 * pair + 1) == lane(2 * pair) + 1)
        {
            self.vector(
                VPERMQ_IMMEDIATE,
                32,
                &[operand, selector((0..4).map(|pair| lane(2 * pair) / 2))],
            )
        } else {
            let table = self.table_in_register(&indices(all.map(lane), 4, 32));
            self.vector(VPERMD, 32, &[table, operand])
        }
    }

    /// Each round brings a chunk of some source beside each chunk of the result, and takes from
    /// it what that needs.
    fn shuffle_bytes(&mut self, picks: &[(VReg, u8)]) -> VReg {
        let bytes = picks.len().max(CHUNK.into()) as u8;
        let chunk_of = |&(vreg, byte): &(VReg, u8)| (vreg, byte / CHUNK);
        let needs: SmallVec<[_; 2]> =
            picks.chunks(CHUNK.into()).map(|chunk| distinct(chunk.iter().map(chunk_of))).collect();
        let mut result = None;
        for round in 0..needs.iter().map(|chunks| chunks.len()).max().unwrap_or_default() {
            let beside = |half: usize| needs.get(half)?.get(round).copied();
            let gathered = match (beside(0), beside(1)) {
                (Some((low, 0)), Some((high, 1))) if low == high => low,
                (None, Some((high, 1))) => high,
                (Some((low, number)), None) => self.chunk(low, number),
                (low, Some(high)) => {
                    let low = low.unwrap_or(high);
                    let args = [
                        Arg::Use(low.0, 32),
                        Arg::Source(high.0, 32),
                        Arg::byte(low.1 | (2 + high.1) << 4),
                    ];
                    self.vector(VPERM2I128, 32, &args)
                }
                (None, None) => unreachable!("some chunk needs this round"),
            };
            let control = picks.iter().enumerate().map(|(position, pick)| {
                let is_here = beside(position / usize::from(CHUNK)) == Some(chunk_of(pick));
                if is_here { pick.1 % CHUNK } else { 0x80 }
            });
            let args = [Arg::Use(gathered, bytes), self.table(&indices(control, 1, bytes))];
            let taken = self.vector(VPSHUFB, bytes, &args);
            result = Some(result.map_or(taken, |before| self.combine(VPOR, bytes, before, taken)));
        }
        result.expect("there is a byte to take")
    }
}
