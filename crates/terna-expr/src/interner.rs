//! Finds the entries of an arena by hash, and forgets the newest ones cheaply.

const NONE: u32 = u32::MAX;

/// Hash chains over the indices 0, 1, 2 and so on. A chain begins with its newest index.
#[derive(Default)]
pub(crate) struct Interner {
    /// A power of two of them, or none.
    heads: Vec<u32>,
    /// For each index, the high half of its hash, and the next in its chain.
    links: Vec<(u32, u32)>,
}

impl Interner {
    pub fn with_capacity(indices: usize) -> Interner {
        let heads = vec![NONE; (2 * indices).next_power_of_two()];
        Interner { heads, links: Vec::with_capacity(indices) }
    }

    #[inline]
    fn bucket(&self, key: u32) -> usize {
        key as usize & self.heads.len().wrapping_sub(1)
    }

    #[inline(always)]
    pub fn find(&self, hash: u64, is_it: impl Fn(usize) -> bool) -> Option<u32> {
        let key = (hash >> 32) as u32;
        let mut index = *self.heads.get(self.bucket(key))?;
        loop {
            let &(other, next) = self.links.get(index as usize)?;
            if other == key && is_it(index as usize) {
                return Some(index);
            }
            index = next;
        }
    }

    /// Adds the next index.
    #[inline(always)]
    pub fn push(&mut self, hash: u64) {
        if self.links.len() >= self.heads.len() / 2 {
            self.grow();
        }
        let key = (hash >> 32) as u32;
        let bucket = self.bucket(key);
        let next = std::mem::replace(&mut self.heads[bucket], self.links.len() as u32);
        self.links.push((key, next));
    }

    #[cold]
    fn grow(&mut self) {
        self.heads = vec![NONE; (2 * self.heads.len()).max(256)];
        for index in 0..self.links.len() {
            let bucket = self.bucket(self.links[index].0);
            self.links[index].1 = std::mem::replace(&mut self.heads[bucket], index as u32);
        }
    }

    #[inline]
    pub fn truncate(&mut self, len: usize) {
        let mask = self.heads.len().wrapping_sub(1);
        for (key, next) in self.links.drain(len..).rev() {
            self.heads[key as usize & mask] = next;
        }
    }
}
