//! What the compiler did to a kernel, and why not more.

use std::collections::HashSet;
use std::fmt;

use terna_ir::{Function, Origin};
use terna_kernel::Interface;
use terna_opt::{Pass, Remark, Verdict};

use super::{ArgumentType, Callable, Engine, Host, Kernel, Options, Place, Unit};
use crate::Diagnostic;

/// The record of one compilation. It displays as its notes, by source line.
#[derive(Debug)]
pub struct Explanation {
    pub(super) heading: String,
    pub(super) kernel: Kernel,
    pub(super) notes: Vec<Note>,
    /// The IR as the front end made it, and after each pass that changed it.
    pub(super) stages: Vec<Listing>,
    /// The simplifier's rules that fired.
    pub(super) rules: Listing,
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

/// Lines of code, each with where it came from.
#[derive(Debug)]
pub(super) struct Listing {
    pub name: &'static str,
    pub lines: Vec<(String, Origin)>,
}

impl Listing {
    fn of(name: &'static str, ir: &Function) -> Listing {
        let text = format!("{ir:#}");
        let lines = text.lines().map(|line| match line.rsplit_once(" @") {
            Some((code, origin)) if let Ok(origin) = origin.parse() => {
                (code.into(), Origin(origin))
            }
            _ => (line.into(), Origin::NONE),
        });
        Listing { name, lines: lines.collect() }
    }

    fn text(&self) -> String {
        self.lines.iter().flat_map(|(line, _)| [line, "\n"]).collect()
    }
}

/// Compiles as [`Kernel::compile`] does, and keeps a record.
///
/// ```
/// use terna::kernel::{Argument, Options, Script, Source, explain};
///
/// let text = "def peak(xs):\n top = 0\n for x in xs: top = max(top, x)\n return top";
/// let mut script = Script::parse(Source::new(text, "peak.py"))?;
/// let (peak, signature) = (script.function(None)?, [Argument::from(&[0_i16][..]).ty()]);
/// let explanation = explain(&peak, &signature, &mut script, &Options::default())?;
/// let note = &explanation.remarks()[0];
/// assert!(note.is_vectorised && note.place.to_string() == "peak.py:3");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn explain(
    function: &Callable,
    signature: &[ArgumentType],
    host: &mut dyn Host,
    options: &Options,
) -> Result<Explanation, Diagnostic> {
    let unit = Unit::of(function, signature, host, options)?;
    Explanation::of(unit, options).map_err(|error| super::in_back_end(error, function))
}

/// The function's name and its parameters, with their names if they have any.
fn heading(Unit { ir, interface, signature }: &Unit) -> String {
    let names = interface.definitions.first().map_or(&[][..], |it| it.parameters());
    let parameters = signature.iter().enumerate().map(|(position, ty)| match names.get(position) {
        Some(parameter) => format!("{}: {ty}", parameter.name),
        None => ty.to_string(),
    });
    format!("{}({})", ir.name, Vec::from_iter(parameters).join(", "))
}

/// The remarks in the order of the source, each once, with one at least for each loop.
fn notes(interface: &Interface, mut remarks: Vec<Remark>) -> Vec<Note> {
    let is_vectorised = |remark: &Remark| matches!(remark.verdict, Verdict::Vectorised { .. });
    remarks.sort_by_key(|remark| (remark.origin, !is_vectorised(remark)));
    let mut notes = Vec::new();
    for group in remarks.chunk_by(|a, b| a.origin == b.origin) {
        let (Some(place), first) = (interface.place(group[0].origin), notes.len()) else {
            continue;
        };
        for remark in group {
            let mut text = remark.verdict.to_string();
            if let Verdict::NotVectorised { culprit, reason } = &remark.verdict {
                if is_vectorised(&group[0]) {
                    text = format!("another copy of it stays scalar: {reason}");
                }
                let line = interface.place(*culprit).map(|it| it.line().0);
                text.extend(
                    line.filter(|&it| it != place.line().0).map(|it| format!(" (line {it})")),
                );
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
    let noted: HashSet<_> = notes.iter().map(|note| key(&note.place)).collect();
    for place in interface.definitions.iter().flat_map(|it| it.loops()) {
        if !noted.contains(&key(&place)) {
            let text = "not vectorised: it is unrolled, or never repeats".into();
            notes.push(Note { place, text, is_vectorised: false });
        }
    }
    notes.sort_by_cached_key(|note| key(&note.place));
    notes
}

impl Explanation {
    pub(crate) fn of(unit: Unit, options: &Options) -> Result<Explanation, terna_codegen::Error> {
        let (heading, mut stages) = (heading(&unit), vec![Listing::of("front end", &unit.ir)]);
        let mut record = |pass: &Pass, ir: &Function| {
            let stage = Listing::of(pass.name, ir);
            if stages.last().is_none_or(|before| before.lines != stage.lines) {
                stages.push(stage);
            }
        };
        let (kernel, mut remarks) = unit.compile_observed(options, Some(&mut record))?;
        let mut lines = Vec::new();
        remarks.retain(|remark| {
            let Verdict::Rewritten { rule } = remark.verdict else { return true };
            if remark.origin != Origin::NONE {
                lines.push((rule.to_string(), remark.origin));
            }
            false
        });
        lines.sort_by(|a, b| (a.1, &a.0).cmp(&(b.1, &b.0)));
        lines.dedup();
        let rules = Listing { name: "rules", lines };
        Ok(Explanation { heading, rules, notes: notes(&kernel.interface, remarks), kernel, stages })
    }

    /// What was decided, in the order of the source.
    pub fn remarks(&self) -> &[Note] {
        &self.notes
    }

    /// The names of the passes that changed the IR, in order.
    pub fn passes(&self) -> impl Iterator<Item = &'static str> {
        self.stages.iter().skip(1).map(|stage| stage.name)
    }

    /// The IR as the front end made it, and after each pass that changed it, with their names.
    pub fn stages(&self) -> impl Iterator<Item = (&'static str, String)> {
        self.stages.iter().map(|stage| (stage.name, stage.text()))
    }

    /// The machine code, in assembly language.
    pub fn assembly(&self) -> String {
        self.machine_code().text()
    }

    pub(super) fn machine_code(&self) -> Listing {
        let lines = match &self.kernel.engine {
            Engine::Native(code) => code.disassemble(),
            Engine::Interpreted(_) => Vec::new(),
        };
        Listing {
            name: "assembly",
            lines: lines.iter().map(|it| (it.to_string(), it.origin)).collect(),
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
