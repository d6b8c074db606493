//! What vector code does for each trip.

use terna_expr::Node;

use super::schemes::Roles;
use super::terms::TermMap;

pub struct Work {
    pub roles: Roles,
    /// How each load and cell is read.
    pub fetches: TermMap<Fetch>,
    pub puts: Vec<Put>,
    /// The condition under which a trip has to be left to the scalar loop.
    pub stop: Option<Node>,
}

impl Work {
    /// Whether vector code may stop short of the trips that were forecast.
    pub fn may_stop(&self) -> bool {
        self.stop.is_some() || self.roles.cursors.iter().any(|cursor| cursor.limit.is_some())
    }

    /// The terms that are computed in vectors.
    pub fn roots(&self) -> Vec<Node> {
        let inputs = self.roles.schemes().into_iter().flat_map(|scheme| scheme.inputs());
        let stored = self.puts.iter().flat_map(|put| put.values.iter().chain(&put.masks).copied());
        let masks = self.fetches.values().filter_map(|fetch| fetch.window?.mask);
        inputs.chain(stored).chain(self.stop).chain(masks).collect()
    }
}

/// The address of an access on each trip.
#[derive(Clone, Copy)]
pub enum Place {
    /// `base + offset + step * trip`, where the terms are evaluated as vector code starts.
    Line {
        base: Node,
        offset: i64,
        step: Node,
    },
    Computed(Node),
}

#[derive(Clone, Copy)]
pub struct Fetch {
    pub place: Place,
    /// Without one, each lane is loaded by itself.
    pub window: Option<Window>,
}

/// Consecutive memory that holds `stride` elements for each trip.
#[derive(Clone, Copy)]
pub struct Window {
    /// How many elements of a trip come before the one that is wanted.
    pub lead: u16,
    pub stride: i16,
    /// The lanes that may be read, if not all.
    pub mask: Option<Node>,
}

pub struct Put {
    pub place: Place,
    /// What each trip writes, side by side.
    pub values: Vec<Node>,
    /// Whether it writes each of them. There are none if it always writes all.
    pub masks: Vec<Node>,
    /// 1 or -1 if trips write next to each other; otherwise each lane is stored by itself.
    pub direction: Option<i64>,
    /// Whether its masked stores are so slow that it pays to look for masks that are all alike.
    pub has_cases: bool,
}
