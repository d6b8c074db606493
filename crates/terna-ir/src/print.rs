//! Writes the text form. Values and blocks are numbered afresh, in order.

use std::fmt::{self, Display, Formatter};

use cranelift_entity::SecondaryMap;
use terna_expr::{Elem, Type};

use crate::{Block, Cfg, Edge, Exit, Flags, Function, Hint, Kind, Origin, Value};

impl Display for Function {
    /// Writes the reachable blocks. The alternate form, `{:#}`, includes origins.
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let cfg = Cfg::new(self);
        let mut numbers = SecondaryMap::new();
        let values = cfg.order().iter().flat_map(|&b| self[b].params.iter().chain(&self[b].insts));
        for (number, &value) in values.filter(|&&value| self.ty(value) != Type::VOID).enumerate() {
            numbers[value] = Some(number);
        }
        let printer = Printer { function: self, cfg: &cfg, numbers };
        cfg.order().iter().try_for_each(|&block| printer.block(f, block))?;
        writeln!(f, "}}")
    }
}

impl Display for Kind {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Kind::Param => f.write_str("param"),
            Kind::Constant(bits) => write!(f, "{bits:#x}"),
            Kind::Pure(op) => op.fmt(f),
            Kind::Load => f.write_str("load"),
            Kind::MaskedLoad => f.write_str("masked_load"),
            Kind::Store => f.write_str("store"),
            Kind::MaskedStore => f.write_str("masked_store"),
            Kind::PackedStore => f.write_str("packed_store"),
            Kind::Check(trap) => write!(f, "check.{}", trap.0),
            Kind::Index(trap) => write!(f, "index.{}", trap.0),
            Kind::Buffer => f.write_str("buffer"),
            Kind::Scratch(bytes) => write!(f, "scratch.{bytes}"),
            Kind::Call(service) => write!(f, "call.{}", service.signature().0),
            Kind::Opaque(number) => write!(f, "opaque.{number}"),
        }
    }
}

struct Printer<'a> {
    function: &'a Function,
    cfg: &'a Cfg,
    numbers: SecondaryMap<Value, Option<usize>>,
}

impl Printer<'_> {
    fn block(&self, f: &mut Formatter<'_>, block: Block) -> fmt::Result {
        let data = &self.function[block];
        let params = commas(&data.params, |&param| self.declaration(param));
        match self.cfg.rank(block).unwrap_or_default() {
            0 => writeln!(f, "fn {}({params}) {{", self.function.name),
            rank if data.params.is_empty() => writeln!(f, "b{rank}:"),
            rank => writeln!(f, "b{rank}({params}):"),
        }?;
        for &value in &data.insts {
            self.inst(f, value)?;
        }
        self.exit(f, &data.exit)?;
        end_line(f, data.origin)
    }

    fn inst(&self, f: &mut Formatter<'_>, value: Value) -> fmt::Result {
        let inst = &self.function[value];
        match inst.ty {
            Type::VOID => write!(f, "    {}", inst.kind),
            _ => write!(f, "    {} = {}", self.declaration(value), inst.kind),
        }?;
        for (_, name) in Flags::NAMES.iter().filter(|(flag, _)| inst.flags.contains(*flag)) {
            write!(f, " !{name}")?;
        }
        for (_, name) in Hint::NAMES.iter().filter(|(hint, _)| inst.hint == *hint) {
            write!(f, " !{name}")?;
        }
        write!(f, "{}", self.operands(&inst.args))?;
        end_line(f, inst.origin)
    }

    fn exit(&self, f: &mut Formatter<'_>, exit: &Exit) -> fmt::Result {
        match exit {
            Exit::Jump(_) => write!(f, "    jump"),
            Exit::Branch(.., hint) => match Hint::NAMES.iter().find(|entry| entry.0 == *hint) {
                Some((_, name)) => write!(f, "    branch !{name}"),
                None => write!(f, "    branch"),
            },
            Exit::Return(_) => write!(f, "    return"),
            Exit::Opaque(number, ..) => write!(f, "    leave.{number}"),
            Exit::Unreachable => write!(f, "    unreachable"),
        }?;
        let (values, edges) = exit.parts();
        write!(f, "{}", self.operands(values))?;
        if !edges.is_empty() {
            write!(f, " -> {}", commas(edges, |edge| self.edge(edge)))?;
        }
        Ok(())
    }

    fn edge(&self, edge: &Edge) -> impl Display {
        fmt::from_fn(move |f| {
            write!(f, "b{}", self.cfg.rank(edge.target).unwrap_or_default())?;
            if edge.args.is_empty() {
                return Ok(());
            }
            write!(f, "({})", commas(&edge.args, |&arg| self.value(arg)))
        })
    }

    fn operands(&self, values: &[Value]) -> impl Display {
        let space = if values.is_empty() { "" } else { " " };
        fmt::from_fn(move |f| write!(f, "{space}{}", commas(values, |&value| self.value(value))))
    }

    fn declaration(&self, value: Value) -> impl Display {
        fmt::from_fn(move |f| {
            write!(f, "{}: {}", self.value(value), self.function.ty(value))?;
            match self.function.ranges.get(&value) {
                Some(range) => write!(f, " in [{}, {}]", range.min, range.max),
                None => Ok(()),
            }
        })
    }

    fn value(&self, value: Value) -> impl Display {
        fmt::from_fn(move |f| match (self.function.as_constant(value), self.numbers[value]) {
            (Some(bits), _) => constant(f, self.function.ty(value), bits),
            (None, Some(number)) => write!(f, "v{number}"),
            (None, None) => write!(f, "undefined_{value}"),
        })
    }
}

fn constant(f: &mut Formatter<'_>, ty: Type, bits: u64) -> fmt::Result {
    match ty.elem {
        Elem::Int(2..) => write!(f, "{}", ty.elem.signed(bits)),
        Elem::Float(_) if ty.elem.decode_float(bits).is_nan() => write!(f, "{bits:#x}"),
        Elem::Float(_) => write!(f, "{:?}", ty.elem.decode_float(bits)),
        _ => write!(f, "{bits}"),
    }?;
    write!(f, ":{ty}")
}

fn commas<'a, T, D: Display>(items: &'a [T], show: impl Fn(&'a T) -> D) -> impl Display {
    fmt::from_fn(move |f| {
        let separator = |index| if index == 0 { "" } else { ", " };
        items
            .iter()
            .enumerate()
            .try_for_each(|(i, item)| write!(f, "{}{}", separator(i), show(item)))
    })
}

fn end_line(f: &mut Formatter<'_>, origin: Origin) -> fmt::Result {
    if f.alternate() && origin != Origin::NONE {
        writeln!(f, " @{}", origin.0)
    } else {
        writeln!(f)
    }
}
