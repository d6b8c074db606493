//! What the compiler did to a kernel, and why not more.

use std::fmt;

use terna_ir::Origin;
use terna_opt::{Remark, Verdict};

use super::{ArgumentType, Callable, Engine, Host, Kernel, Options, Place};
use crate::Diagnostic;

/// The record of one compilation. It displays as its notes, by source line.
#[derive(Debug)]
pub struct Explanation {
    heading: String,
    kernel: Kernel,
    notes: Vec<Note>,
    /// The front end, and each pass that changed the IR, with the IR after it.
    stages: Vec<(&'static str, String)>,
}

/// One decision about one line.
#[derive(Clone, Debug)]
pub struct Note {
    /// What it is about.
    pub place: Place,
    /// What was decided, and why.
    pub text: String,
    /// Whether it is of a loop that runs in vectors.
    pub is_vectorised: bool,
}

/// Compiles as [`Kernel::compile`] does, and keeps a record.
pub fn explain(
    function: &Callable,
    signature: &[ArgumentType],
    host: &mut dyn Host,
    options: &Options,
) -> Result<Explanation, Diagnostic> {
    let mut stages: Vec<(&'static str, String)> = Vec::new();
    let (kernel, remarks) = Kernel::build(function, signature, host, options, |pass, ir| {
        let text = ir.to_string();
        if stages.last().is_none_or(|(_, before)| *before != text) {
            stages.push((pass.map_or("front end", |pass| pass.name), text));
        }
    })?;
    let parameters = function.definition.parameters().iter().zip(signature);
    let parameters: Vec<String> = parameters.map(|(it, ty)| format!("{}: {ty}", it.name)).collect();
    let heading = format!("{}({})", function.definition.name(), parameters.join(", "));
    Ok(Explanation { heading, notes: notes(&kernel, remarks), kernel, stages })
}

/// The remarks in the order of the source, each once, with one at least for each loop.
fn notes(kernel: &Kernel, mut remarks: Vec<Remark>) -> Vec<Note> {
    let interface = &kernel.interface;
    let is_vectorised = |remark: &Remark| matches!(remark.verdict, Verdict::Vectorised { .. });
    remarks.sort_by_key(|remark| (remark.origin, !is_vectorised(remark)));
    let mut notes = Vec::new();
    for group in remarks.chunk_by(|a, b| a.origin == b.origin) {
        let (Some(place), first) = (interface.place(group[0].origin), notes.len()) else {
            continue;
        };
        let line_of = |origin: Origin| interface.place(origin).map(|it| it.line().0);
        for remark in group {
            let mut text = remark.verdict.to_string();
            if let Verdict::NotVectorised { culprit, .. } = remark.verdict {
                if let Some(line) =
                    line_of(culprit).filter(|&line| Some(line) != line_of(remark.origin))
                {
                    text = format!("{text} (line {line})");
                }
                if is_vectorised(&group[0]) {
                    text = format!(
                        "a copy for other types stays scalar: {}",
                        &text["not vectorised: ".len()..]
                    );
                }
            }
            if notes[first..].iter().all(|note: &Note| note.text != text) {
                notes.push(Note {
                    place: place.clone(),
                    text,
                    is_vectorised: is_vectorised(remark),
                });
            }
        }
    }

    let key =
        |place: &Place| (place.source.path.clone(), place.source.first_line, place.span.start);
    let noted: std::collections::HashSet<_> = notes.iter().map(|note| key(&note.place)).collect();
    for place in
        interface.definitions().flat_map(|it| it.loops()).filter(|it| !noted.contains(&key(it)))
    {
        let text = "not vectorised: no loop is left of it".into();
        notes.push(Note { place, text, is_vectorised: false });
    }
    notes.sort_by_cached_key(|note| key(&note.place));
    notes
}

impl Explanation {
    /// What was decided, in the order of the source.
    pub fn remarks(&self) -> &[Note] {
        &self.notes
    }

    /// The names of the passes that changed the IR, in order.
    pub fn passes(&self) -> impl Iterator<Item = &'static str> {
        self.stages.iter().skip(1).map(|(name, _)| *name)
    }

    /// The IR as the front end made it, and after each pass that changed it, with their names.
    pub fn stages(&self) -> impl Iterator<Item = (&'static str, &str)> {
        self.stages.iter().map(|(name, ir)| (*name, ir.as_str()))
    }

    /// The machine code, as lines of assembly language.
    pub fn assembly(&self) -> Vec<String> {
        match &self.kernel.engine {
            Engine::Native(code) => code.disassemble().iter().map(ToString::to_string).collect(),
            Engine::Interpreted(_) => Vec::new(),
        }
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.heading)?;
        if self.notes.is_empty() {
            return f.write_str("\n\nIt has no loops.");
        }
        let mut previous = String::new();
        for Note { place, text, .. } in &self.notes {
            let heading = format!("{place}: {}", place.line().1.trim());
            if heading != previous {
                write!(f, "\n\n{heading}")?;
            }
            write!(f, "\n    {text}")?;
            previous = heading;
        }
        Ok(())
    }
}
