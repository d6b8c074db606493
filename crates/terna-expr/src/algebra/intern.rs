//! Finds the entry that has a form, and makes it if there is none.

use super::{Algebra, Cond, Entry, Form, Id, Term, Value};
use crate::rank::Rank;

impl Algebra {
    #[inline(always)]
    pub(super) fn find(&self, form: Form, rank: Rank) -> Option<Id> {
        self.find_by(
            rank,
            #[inline(always)]
            |id| self[id].form == form,
        )
    }

    #[inline(always)]
    pub(super) fn find_by(&self, rank: Rank, is_it: impl Fn(Id) -> bool) -> Option<Id> {
        self.interned
            .find(
                rank.hash(),
                #[inline(always)]
                |index| is_it(Id(index as u32 + 1)),
            )
            .map(|index| Id(index + 1))
    }

    #[inline(always)]
    pub(super) fn push(&mut self, entry: Entry) -> Id {
        self.interned.push(entry.rank.hash());
        self.entries.push(entry);
        Id(self.entries.len() as u32 - 1)
    }

    #[inline(always)]
    pub(super) fn push_atom(&mut self, mut entry: Entry) -> Id {
        entry.start = self.terms.len() as u32;
        self.terms.push(Term { rank: entry.rank, atom: Id(self.entries.len() as u32), factor: 1 });
        self.push(entry)
    }

    /// The atom or condition with this form, exactly as it stands.
    pub(super) fn intern(&mut self, form: Form) -> Id {
        let rank = self.rank_of(form);
        self.find(form, rank).unwrap_or_else(|| self.push_atom(self.describe(form, rank)))
    }

    pub(super) fn atom(&mut self, form: Form) -> Value {
        let id = self.intern(form);
        self.value(id)
    }

    /// What `rewrite` makes of a form, or else the form itself, which is then not tried again.
    #[inline(always)]
    pub(super) fn settle<T>(
        &mut self,
        form: Form,
        rewrite: impl FnOnce(&mut Algebra) -> Option<T>,
    ) -> Result<T, Id> {
        let rank = self.rank_of(form);
        let found = self.find(form, rank);
        if let Some(id) = found.filter(|&id| self[id].settled && self.assumptions.predate(id)) {
            return Err(id);
        }
        let count = self.entries.len();
        if let Some(result) = self.attempt(rewrite) {
            return Ok(result);
        }
        let found = if self.entries.len() > count { self.find(form, rank) } else { found };
        let id = match found {
            Some(id) => id,
            None => self.push_atom(self.describe(form, rank)),
        };
        self.entries[id.index()].settled = self.steps > 0 && !self.overflowed();
        Err(id)
    }

    #[inline(always)]
    pub(super) fn settle_value(
        &mut self,
        form: Form,
        rewrite: impl FnOnce(&mut Algebra) -> Option<Value>,
    ) -> Value {
        self.settle(form, rewrite).unwrap_or_else(|id| self.value(id))
    }

    #[inline(always)]
    pub(super) fn settle_cond(
        &mut self,
        form: Form,
        rewrite: impl FnOnce(&mut Algebra) -> Option<Cond>,
    ) -> Cond {
        self.settle(form, rewrite).unwrap_or_else(|id| self.cond(id))
    }
}
