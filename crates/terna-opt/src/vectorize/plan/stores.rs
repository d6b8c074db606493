//! How vector code makes each store: whole, masked, interleaved, packed or lane by lane.

use terna_expr::Node;

use super::Planner;
use super::overlap::{Access, Extent};
use crate::vectorize::Obstacle;
use crate::vectorize::body::Action;
use crate::vectorize::linear::Line;
use crate::vectorize::terms::States;
use crate::vectorize::work::Put;

const SCATTERED: &str = "a store does not move through memory by equal steps";

impl Planner<'_> {
    pub fn plan_stores(&mut self) -> Result<(), Obstacle> {
        let mut lines = Vec::new();
        for (index, step) in self.body.steps.iter().enumerate() {
            let Action::Store { address, value } = step.action else { continue };
            let size = i64::from(self.terms.ty(value).bytes());
            let access = |extent| Access::store(extent, size, index, step);
            if let Some(cell) = self.body.states.iter().position(|state| state.cell == step.place) {
                if !self.work.roles.fixed.meets(States::of(cell)) {
                    let point = Line::flat(self.point(address));
                    self.accesses.push(access(Extent::Line(point)));
                }
                continue;
            }
            let Some((line, place)) = self.line(address).filter(|(line, _)| !line.is_flat()) else {
                return Err(Obstacle::reading(self.unknown(address))
                    .unwrap_or(Obstacle::Step(index, SCATTERED)));
            };
            Obstacle::check(self.unknown(step.when) | self.unknown(value))?;
            if let Some(obstacle) = Obstacle::reading(self.unknown(address)) {
                self.pack(step.when, address, value, &line).ok_or(obstacle)?;
                self.accesses.push(access(Extent::AtMost(line)));
                continue;
            }
            let mask = Some(step.when).filter(|&when| !self.terms.is_always(when, true));
            let adjacent =
                line.step.as_constant().filter(|step| step.unsigned_abs() == size as u64);
            if mask.is_some() && adjacent.is_none() {
                return Err(Obstacle::Step(index, SCATTERED));
            }
            self.work.puts.push(Put {
                place,
                values: vec![value],
                mask,
                direction: adjacent.map(i64::signum),
            });
            self.accesses.push(access(Extent::Line(line.clone())));
            lines.push(line);
        }
        self.interleave(&lines);
        Ok(())
    }

    /// Gives a store to the cursor that its address reads.
    fn pack(&mut self, when: Node, address: Node, value: Node, line: &Line) -> Option<()> {
        let moving = self.terms.reads(address) - self.work.roles.fixed;
        let cursor =
            self.work.roles.cursors.iter_mut().find(|cursor| States::of(cursor.state) == moving)?;
        let start = line.start.address(self.terms)?;
        let is_dense = line.step.as_constant() == Some(self.terms.ty(value).bytes().into());
        (is_dense && self.terms.is_equivalent(cursor.guard, when))
            .then(|| cursor.stores.push((start, value)))
    }

    /// Joins the stores that together fill all that lies between one trip's and the next's.
    fn interleave(&mut self, lines: &[Line]) {
        let puts = &mut self.work.puts;
        for (first, line) in lines.iter().enumerate() {
            let Some(ty) = puts[first].values.first().map(|&value| self.terms.ty(value)) else {
                continue;
            };
            let size = i64::from(ty.bytes());
            let member = |slot: i64| {
                let at = lines.iter().position(|other| *other == line.plus(slot * size))?;
                matches!(puts[at].values[..], [value] if self.terms.ty(value) == ty).then_some(at)
            };
            if let Some(count) =
                [2, 4].into_iter().find(|count| line.step.as_constant() == Some(count * size))
                && let Some(members) = (0..count).map(member).collect::<Option<Vec<usize>>>()
            {
                puts[first].values =
                    members.into_iter().filter_map(|at| puts[at].values.pop()).collect();
                puts[first].direction = Some(1);
            }
        }
        puts.retain(|put| !put.values.is_empty());
    }
}
