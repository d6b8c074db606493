//! Random well-typed expressions, and the smaller ones that a failure is shrunk through.

use std::fmt;

use fastrand::Rng;

const ELEMS: [&str; 11] = [
    "int32", "int64", "uint8", "int8", "int16", "uint16", "uint32", "uint64", "float32", "float16",
    "float64",
];

#[derive(Clone, Copy, PartialEq)]
pub struct Type {
    elem: &'static str,
    lanes: usize,
}

pub const INT: Type = Type { elem: "int32", lanes: 1 };
pub const BOOL: Type = Type { elem: "uint1", lanes: 1 };

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.lanes > 1 {
            write!(f, "{}x{}", self.elem, self.lanes)
        } else {
            f.write_str(self.elem)
        }
    }
}

/// Text with a `@` for each operand.
#[derive(Clone)]
pub struct Term {
    ty: Type,
    template: String,
    operands: Vec<Term>,
}

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut operands = self.operands.iter();
        self.template.split('@').try_for_each(|piece| {
            f.write_str(piece)?;
            operands.next().map_or(Ok(()), |operand| operand.fmt(f))
        })
    }
}

fn variable(ty: Type, index: usize) -> Term {
    let template =
        if ty == INT { ["x", "y", "z", "w"][index].into() } else { format!("({ty}){ty}_{index}") };
    Term { ty, template, operands: Vec::new() }
}

impl Term {
    pub fn is_condition(&self) -> bool {
        self.ty.elem == BOOL.elem
    }

    /// The terms that differ from this in one subterm, which is replaced by something smaller.
    pub fn shrunk(&self) -> Vec<Term> {
        let mut smaller: Vec<_> =
            self.operands.iter().filter(|operand| operand.ty == self.ty).cloned().collect();
        if !self.operands.is_empty() {
            smaller.extend([0, 1].map(|index| variable(self.ty, index)));
        }
        for (index, operand) in self.operands.iter().enumerate() {
            smaller.extend(operand.shrunk().into_iter().map(|replacement| {
                let mut term = self.clone();
                term.operands[index] = replacement;
                term
            }));
        }
        smaller
    }
}

pub struct Generator {
    rng: Rng,
    /// The element types that may appear, besides booleans.
    elems: Vec<&'static str>,
    /// Whether only the scalar arithmetic that z3 decides quickly may appear.
    is_linear: bool,
    has_vectors: bool,
    /// One constant in this many is huge.
    huge_odds: u8,
    /// Earlier terms, which are reused since most rewrites need a repeated operand.
    earlier: Vec<Term>,
}

impl Generator {
    /// Index arithmetic, with division only by constants.
    pub fn linear(seed: u64) -> Generator {
        Generator {
            rng: Rng::with_seed(seed),
            elems: vec!["int32"],
            is_linear: true,
            has_vectors: false,
            huge_odds: 40,
            earlier: Vec::new(),
        }
    }

    /// Anything that text can say.
    pub fn general(seed: u64) -> Generator {
        let mut generator = Generator { is_linear: false, ..Generator::linear(seed) };
        let rng = &mut generator.rng;
        if rng.bool() {
            generator.elems = (0..rng.usize(1..4)).filter_map(|_| rng.choice(ELEMS)).collect();
        }
        generator.has_vectors = rng.u8(..4) == 0;
        generator.huge_odds = if rng.u8(..4) == 0 { 2 } else { 40 };
        generator
    }

    pub fn any_type(&mut self) -> Type {
        let elem = if self.rng.u8(..4) == 0 { BOOL.elem } else { self.pick(&self.elems.clone()) };
        Type { elem, lanes: if self.has_vectors { self.pick(&[1, 2, 4, 4, 8]) } else { 1 } }
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn constant(&mut self, ty: Type) -> Term {
        let bits: u32 = ty.elem.trim_start_matches(char::is_alphabetic).parse().unwrap();
        let (unsigned, small) = (
            ty.elem.starts_with('u'),
            self.pick(&[0, 1, 1, 2, 2, 3, 4, 4, 5, 6, 7, 8, 12, 16, -1, -2, -3, -8]),
        );
        let value = match self.rng.u8(..self.huge_odds) {
            _ if ty.elem.starts_with('f') => {
                self.pick(&["0.0", "-0.0", "1.0", "-1.0", "2.0", "0.1", "3.5", "inf", "nan"]).into()
            }
            0 if !self.is_linear => {
                let top = bits - u32::from(!unsigned);
                let power = 1i128 << self.rng.u32(bits / 2..top + 3).min(top);
                let below = power - self.rng.i128(1..3);
                (if unsigned || self.rng.bool() { below } else { !below }).to_string()
            }
            _ if unsigned => (small & ((1i128 << bits) - 1)).to_string(),
            _ => small.to_string(),
        };
        let scalar = if ty.elem == INT.elem { value } else { format!("({}){value}", ty.elem) };
        Term {
            ty,
            template: format!("x{}({scalar})", ty.lanes).replace("x1(", "("),
            operands: Vec::new(),
        }
    }

    pub fn term(&mut self, ty: Type, depth: u32) -> Term {
        let earlier: Vec<_> = self
            .earlier
            .iter()
            .filter(|term| term.ty == ty && term.to_string().len() < 150)
            .collect();
        match self.rng.u8(..12) {
            0..2 if !earlier.is_empty() => return earlier[self.rng.usize(..earlier.len())].clone(),
            2 if ty.elem != BOOL.elem => return self.constant(ty),
            choice if depth == 0 || choice == 3 => {
                return variable(ty, self.rng.usize(..4).min(self.rng.usize(..4)));
            }
            _ => {}
        }
        if depth > 1 && self.rng.u8(..16) == 0 {
            return self.reordered_chains(ty, depth - 2);
        }
        let (template, types) = self.shape(ty);
        let operands = types.into_iter().map(|operand| match operand {
            Some(ty) => self.term(ty, depth - 1),
            None => self.constant(ty),
        });
        let term = Term { ty, template, operands: operands.collect() };
        self.earlier.push(term.clone());
        term
    }

    /// An operation on two chains that have the same links, or nearly, in different orders.
    fn reordered_chains(&mut self, ty: Type, depth: u32) -> Term {
        let joins: &[_] = match ty.elem {
            "uint1" => &["(@ && @)", "(@ || @)", "(@ == @)"],
            _ if self.is_linear => &["(@ - @)", "min(@, @)", "max(@, @)"],
            elem if elem.starts_with('f') => &["(@ - @)", "(@ + @)", "(@*@)", "min(@, @)"],
            _ => &["(@ - @)", "(@ + @)", "(@*@)", "min(@, @)", "max(@, @)", "(@ & @)", "(@ ^ @)"],
        };
        let join =
            |template: &str, a, b| Term { ty, template: template.into(), operands: vec![a, b] };
        let (inner, outer) = (self.pick(joins), self.pick(joins));
        let mut links: Vec<_> = (0..4).map(|_| self.term(ty, depth.min(1))).collect();
        let [a, b] = [(); 2].map(|()| {
            self.rng.shuffle(&mut links);
            let links = links.iter().take(self.pick(&[1, 3, 4, 4, 4])).cloned();
            links.reduce(|chain, link| join(inner, chain, link)).unwrap()
        });
        join(outer, a, b)
    }

    /// A condition to assume, which is often of a kind that index arithmetic has.
    pub fn assumption(&mut self) -> String {
        let linear = ["x == y", "x == y*2 && z == w", "x + 1 == z", "x % 4 == 0"];
        let tiled =
            ["y > 0 && x < z/y", "y > 0 && x % y == 0", "0 <= x && x < y && 0 <= z && z < w"];
        match self.rng.u8(..6) {
            0 => self.pick(&linear).into(),
            1 if !self.is_linear => self.pick(&tiled).into(),
            _ => self.term(BOOL, 2).to_string(),
        }
    }

    /// A template and its operands' types, where `None` is a constant.
    fn shape(&mut self, ty: Type) -> (String, Vec<Option<Type>>) {
        let (same, cond) = (Some(ty), Some(Type { elem: BOOL.elem, ..ty }));
        let other = Type { elem: self.pick(&self.elems.clone()), ..ty };
        let is_float = ty.elem.starts_with('f');
        let (template, types): (&str, _) = match self.rng.u8(..24) {
            0..6 if self.has_vectors && (ty.lanes > 1 || self.rng.bool()) => {
                return self.vector_shape(ty);
            }
            6..8 => ("select(@, @, @)", vec![cond, same, same]),
            8 if self.rng.u8(..4) == 0 => ("likely(@)", vec![same]),
            9..12 if other != ty && ty.elem != BOOL.elem => {
                return (format!("{ty}(@)"), vec![Some(other)]);
            }
            0..16 if ty.elem == BOOL.elem => {
                let symbol = self.pick(&["<", "<=", ">", ">=", "==", "!=", "<", "<="]);
                return (format!("(@ {symbol} @)"), vec![Some(other); 2]);
            }
            16 if ty.elem == BOOL.elem => ("!@", vec![same]),
            _ if ty.elem == BOOL.elem => (
                self.pick(&["(@ && @)", "(@ || @)", "(@ && @)", "(@ || @)", "(@ == @)"]),
                vec![same; 2],
            ),
            12 if is_float => {
                (self.pick(&["abs(@)", "floor(@)", "round(@)", "sqrt(@)"]), vec![same])
            }
            12 if !self.is_linear => match self.pick(&[
                "(@ & @)",
                "(@ | @)",
                "(@ ^ @)",
                "(@ >> @)",
                "(@ << @)",
                "absd",
                "~@",
                "popcount(@)",
            ]) {
                "absd" => return (format!("{ty}(absd(@, @))"), vec![same; 2]),
                template => (template, vec![same; template.matches('@').count()]),
            },
            15 if !self.is_linear && !is_float && self.rng.bool() => ("(@ & @)", vec![same, None]),
            13..15 if !self.is_linear => {
                (self.pick(&["(@*@)", "(@*@)", "(@/@)", "(@ % @)"]), vec![same; 2])
            }
            16..22 => (
                self.pick(&["(@ + @)", "(@*@)", "(@*@)", "(@/@)", "(@/@)", "(@ % @)"]),
                vec![same, None],
            ),
            _ => (self.pick(&["(@ + @)", "(@ - @)", "min(@, @)", "max(@, @)"]), vec![same; 2]),
        };
        (template.into(), types)
    }

    fn vector_shape(&mut self, ty: Type) -> (String, Vec<Option<Type>>) {
        let (lanes, of) = (ty.lanes, |lanes| Some(Type { lanes, ..ty }));
        let part = if lanes > 2 && self.rng.u8(..4) == 0 { 2 } else { 1 };
        match self.rng.u8(..10) {
            0..3 if lanes > 1 && ty.elem != BOOL.elem => {
                (format!("ramp(@, @, {})", lanes / part), vec![of(part); 2])
            }
            0..5 if lanes > 1 => (format!("x{}(@)", lanes / part), vec![of(part)]),
            5 if lanes > 1 => (
                format!("{}_vectors(@, @)", self.pick(&["concat", "interleave"])),
                vec![of(lanes / 2); 2],
            ),
            6 => {
                let indices: String =
                    (0..lanes).map(|_| format!(", {}", self.rng.usize(..8))).collect();
                (format!("shuffle(@, @{indices})"), vec![of(4); 2])
            }
            7 if lanes <= 8 => (
                format!("({ty})vector_reduce_{}(@)", self.pick(&["add", "min", "max"])),
                vec![of(8)],
            ),
            _ => (
                format!(
                    "slice_vectors(@, {}, {}, {lanes})",
                    self.rng.usize(..2),
                    self.rng.usize(..3)
                ),
                vec![of(2 * lanes)],
            ),
        }
    }
}
