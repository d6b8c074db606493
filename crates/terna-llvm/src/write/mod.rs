//! Writes a module back, with new bodies for the functions that have changed.

mod fidelity;
mod function;
mod metadata;
mod names;
mod operators;
mod records;

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use terna_ir::{Function, Loop};

use crate::read::{Name, Span};
use crate::{Lifted, Module, Result};

/// A module's text and the changes to it. [`Display`] writes the new text.
pub struct Rewrite<'m, 'a> {
    /// The place of each old body, and the new one.
    bodies: Vec<(Span, String)>,
    additions: Additions<'m, 'a>,
}

/// What new bodies need at the top level.
struct Additions<'m, 'a> {
    module: &'m Module<'a>,
    /// The declaration of each intrinsic or table, by its name.
    declarations: BTreeMap<String, String>,
    /// The metadata nodes, which are numbered from `first_node`.
    nodes: Vec<String>,
    first_node: u64,
    /// The name of each node that is not distinct, by its text.
    shared: BTreeMap<String, String>,
}

impl<'m, 'a> Rewrite<'m, 'a> {
    /// The module as it is.
    pub fn new(module: &'m Module<'a>) -> Rewrite<'m, 'a> {
        let first_node = module.metadata.keys().max().map_or(0, |&last| u64::from(last) + 1);
        let additions = Additions {
            module,
            declarations: BTreeMap::new(),
            nodes: Vec::new(),
            first_node,
            shared: BTreeMap::new(),
        };
        Rewrite { bodies: Vec::new(), additions }
    }

    /// Replaces a body, once at most, with `function`, which passes made from a copy of `lifted`'s. The loops
    /// `vectorised`, and any new ones, are marked so that LLVM does not vectorise them again.
    pub fn replace(
        &mut self,
        lifted: &Lifted<'_, 'a>,
        function: &Function,
        vectorised: &[Loop],
    ) -> Result<()> {
        let text = function::write(lifted, function, vectorised, &mut self.additions)?;
        self.bodies.push((lifted.body.definition.body, text));
        Ok(())
    }

    fn is_changed(&self) -> bool {
        !self.bodies.is_empty()
    }
}

impl Display for Rewrite<'_, '_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Additions { module, declarations, nodes, first_node, .. } = &self.additions;
        // LLVM does not take a byte-order mark.
        let mut at = module.text.len() - module.text.trim_start_matches('\u{feff}').len();
        let stale = module.use_orders.iter().filter(|_| self.is_changed()).map(|&span| (span, ""));
        let mut edits: Vec<_> =
            self.bodies.iter().map(|(old, new)| (*old, new.as_str())).chain(stale).collect();
        edits.sort_by_key(|(old, _)| old.start);
        for (old, new) in edits {
            write!(f, "{}{new}", &module.text[at..old.start as usize])?;
            at = old.end as usize;
        }
        f.write_str(&module.text[at..])?;
        if !self.is_changed() {
            return Ok(());
        }
        for declaration in declarations.values() {
            write!(f, "\n{declaration}\n")?;
        }
        if !nodes.is_empty() {
            writeln!(f)?;
        }
        (*first_node..).zip(nodes).try_for_each(|(number, node)| writeln!(f, "!{number} = {node}"))
    }
}

impl Additions<'_, '_> {
    /// The module's own parameter list for a function.
    fn parameters_of(&self, name: &str) -> Option<&str> {
        self.module.globals.get(&Name::Text(name)).map(|span| &self.module.text[span.range()])
    }

    fn declare(&mut self, name: &str, declaration: impl FnOnce() -> String) {
        if self.parameters_of(name).is_none() && !self.declarations.contains_key(name) {
            self.declarations.insert(name.into(), declaration());
        }
    }

    /// The name of a table with the numbers of the lanes in each choice among eight, four bits each.
    fn packings(&mut self) -> String {
        let name = "terna.packings";
        self.declare(name, || {
            let entry = |chosen: u32| {
                let lanes = (0..8).rev().filter(|lane| chosen >> lane & 1 == 1);
                format!("i32 {}", lanes.fold(0, |digits, lane| digits << 4 | lane))
            };
            let entries: Vec<String> = (0..256).map(entry).collect();
            format!("@{name} = private unnamed_addr constant [256 x i32] [{}]", entries.join(", "))
        });
        format!("@{name}")
    }

    /// Adds the node that `text` makes from the node's own name, and gives that name.
    fn node(&mut self, text: impl FnOnce(&str) -> String) -> String {
        let name = format!("!{}", self.first_node + self.nodes.len() as u64);
        self.nodes.push(text(&name));
        name
    }

    /// The name of a node that may have many users.
    fn shared_node(&mut self, text: &str) -> String {
        if !self.shared.contains_key(text) {
            let name = self.node(|_| text.into());
            self.shared.insert(text.into(), name);
        }
        self.shared[text].clone()
    }
}
