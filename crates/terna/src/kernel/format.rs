//! Writes values as Python's `print` does, with NumPy's default options.

use std::fmt::{self, Display, Write};

use super::array::packed_strides;
use super::{Array, DType, Output, Scalar, ScalarType, Value};

const LINE_WIDTH: usize = 75;
const MOST_DECIMALS: usize = 8;
/// An array of more elements than this shows only a few at each end of each axis.
const THRESHOLD: usize = 1000;
const EDGE_ITEMS: usize = 3;

impl Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Output::None => f.write_str("None"),
            Output::Scalar(scalar) => scalar.fmt(f),
            Output::Long(integer) => integer.fmt(f),
            Output::Str(text) => text.fmt(f),
            Output::DType(dtype) => dtype.fmt(f),
            Output::Array(array) => array.fmt(f),
            Output::Tuple(items) => {
                let comma = if items.len() == 1 { "," } else { "" };
                write!(f, "({}{comma})", Vec::from_iter(items.iter().map(repr)).join(", "))
            }
        }
    }
}

impl Display for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Printer::print(self, " ", ""))
    }
}

fn repr(value: &Value) -> String {
    match value {
        Output::Scalar(scalar) => match scalar.ty() {
            ScalarType::NumPy(DType::Bool) => format!("np.{scalar}_"),
            ScalarType::NumPy(dtype) => format!("np.{dtype}({scalar})"),
            _ => scalar.to_string(),
        },
        Output::Str(text) if text.contains('\'') => format!("{text:?}"),
        Output::Str(text) => format!("'{}'", text.escape_debug()).replace("\\\"", "\""),
        Output::DType(dtype) => format!("dtype('{dtype}')"),
        Output::Array(array) => array_repr(array),
        _ => value.to_string(),
    }
}

fn array_repr(array: &Array) -> String {
    const PREFIX: &str = "array(";
    let (shape, size) = (array.shape(), array.shape().iter().product::<usize>());
    let mut extras = Vec::new();
    if size > THRESHOLD || (size == 0 && shape.len() > 1) {
        let lengths = shape.iter().map(|&length| Output::Long(length as i128));
        extras.push(format!("shape={}", Value::Tuple(lengths.collect())));
    }
    if size == 0 || !matches!(array.dtype(), DType::Bool | DType::I64 | DType::F64) {
        extras.push(format!("dtype={}", array.dtype()));
    }
    let text = Printer::print(array, ", ", PREFIX);
    if extras.is_empty() {
        return format!("{text})");
    }
    let extras = extras.join(", ");
    let fits = last_line(&text).len() + extras.len() + ", )".len() <= LINE_WIDTH;
    let space = if fits { " ".into() } else { format!("\n{:1$}", "", PREFIX.len()) };
    format!("{text},{space}{extras})")
}

fn last_line(text: &str) -> &str {
    text.rsplit('\n').next().unwrap_or_default()
}

/// Lays out the elements of an array.
struct Printer<'a> {
    shape: &'a [usize],
    separator: &'a str,
    /// The columns before the first bracket, and in all.
    indent: usize,
    width: usize,
    is_summary: bool,
    /// The elements that are shown, all of one width.
    words: std::vec::IntoIter<String>,
    text: String,
}

impl Printer<'_> {
    fn print(array: &Array, separator: &str, prefix: &str) -> String {
        let shape = array.shape();
        if shape.contains(&0) {
            return format!("{prefix}[]");
        }
        let mut printer = Printer {
            shape,
            separator,
            indent: prefix.len(),
            width: LINE_WIDTH - usize::from(!prefix.is_empty()),
            is_summary: shape.iter().product::<usize>() > THRESHOLD,
            words: Vec::new().into_iter(),
            text: prefix.into(),
        };
        let mut offsets = vec![0];
        for (axis, stride) in
            packed_strides(array.dtype(), shape, array.order()).into_iter().enumerate()
        {
            let steps = || printer.shown(axis).flatten().map(|at| at as isize * stride);
            offsets =
                offsets.iter().flat_map(|start| steps().map(move |step| start + step)).collect();
        }
        let elements: Vec<Scalar> =
            offsets.into_iter().map(|offset| array.element(offset)).collect();
        printer.words = words(array.dtype(), &elements).into_iter();
        printer.axis(0);
        printer.text
    }

    /// The positions that are shown along an axis, with `None` for the gap.
    fn shown(&self, axis: usize) -> impl Iterator<Item = Option<usize>> + use<> {
        let length = self.shape[axis];
        let has_gap = self.is_summary && length > 2 * EDGE_ITEMS;
        let (front, back) =
            if has_gap { (EDGE_ITEMS, length - EDGE_ITEMS) } else { (length, length) };
        (0..front).map(Some).chain(has_gap.then_some(None)).chain((back..length).map(Some))
    }

    fn axis(&mut self, axis: usize) {
        let (inner_axes, indent) = (self.shape.len() - 1 - axis, self.indent + axis + 1);
        self.text.push('[');
        for (count, position) in self.shown(axis).enumerate() {
            let word = match position {
                None => Some("...".into()),
                Some(_) => (inner_axes == 0).then(|| self.words.next()).flatten(),
            };
            if count > 0 {
                self.text.push_str(self.separator);
                let end = last_line(&self.text).len() + word.as_ref().map_or(0, String::len);
                if inner_axes > 0 || end + self.shape.len() > self.width {
                    self.text.truncate(self.text.trim_end().len());
                    let _ = write!(self.text, "{}{:indent$}", "\n".repeat(inner_axes.max(1)), "");
                }
            }
            match word {
                Some(word) => self.text.push_str(&word),
                None => self.axis(axis + 1),
            }
        }
        self.text.push(']');
    }
}

/// The text of each element, padded so that they line up.
fn words(dtype: DType, elements: &[Scalar]) -> Vec<String> {
    let finite = || elements.iter().copied().filter(|it| it.to_f64().is_finite());
    let mut numbers = match dtype.is_float() {
        true => float_words(dtype, finite()).into_iter(),
        false => Vec::from_iter(finite().map(|it| it.to_string())).into_iter(),
    };
    let word = |it: &Scalar| {
        it.to_f64().is_finite().then(|| numbers.next()).flatten().unwrap_or_else(|| it.to_string())
    };
    let words: Vec<String> = elements.iter().map(word).collect();
    let least = if dtype == DType::Bool { "False".len() } else { 0 };
    let width = words.iter().map(String::len).fold(least, usize::max);
    words.iter().map(|word| format!("{word:>width$}")).collect()
}

/// The text of each finite float, with as much after each point.
fn float_words(dtype: DType, floats: impl Iterator<Item = Scalar> + Clone) -> Vec<String> {
    let floats = floats.map(Scalar::to_f64);
    let sizes = floats.clone().map(f64::abs).filter(|&size| size > 0.0);
    let (least, most) = sizes.fold((f64::INFINITY, 0.0_f64), |(a, b), it| (a.min(it), b.max(it)));
    let is_single = dtype == DType::F32;
    let is_scientific =
        most >= if is_single { 1e6 } else { 1e8 } || least < 1e-4 || most / least > 1e3;
    let decimals = |text: &str| {
        text.split(['.', 'e']).nth(1).filter(|_| text.contains('.')).map_or(0, str::len)
    };
    // The shortest digits that read back, unless they are too many.
    let digits = |value: f64| {
        let shortest = match (is_scientific, is_single) {
            (true, true) => format!("{:e}", value as f32),
            (true, false) => format!("{value:e}"),
            (false, true) => (value as f32).to_string(),
            (false, false) => value.to_string(),
        };
        let count = decimals(&shortest).min(MOST_DECIMALS);
        let text = match (count < decimals(&shortest), is_scientific) {
            (false, _) => shortest,
            (true, true) => format!("{value:.count$e}"),
            (true, false) => format!("{value:.count$}"),
        };
        let mantissa = text.split('e').next().unwrap_or_default();
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        (whole.to_string(), fraction.trim_end_matches('0').to_string())
    };
    let places = floats.clone().map(|value| digits(value).1.len()).max().unwrap_or(0);
    if !is_scientific {
        return floats
            .map(digits)
            .map(|(whole, fraction)| format!("{whole}.{fraction:places$}"))
            .collect();
    }
    let split = |value: f64| {
        let text = format!("{value:.places$e}");
        let (mantissa, exponent) = text.split_once('e').unwrap_or_default();
        (
            format!("{mantissa}{}", if places == 0 { "." } else { "" }),
            exponent.parse().unwrap_or(0_i32),
        )
    };
    let width = if floats.clone().any(|value| split(value).1.abs() >= 100) { 4 } else { 3 };
    floats
        .map(split)
        .map(|(mantissa, exponent)| format!("{mantissa}e{exponent:+0width$}"))
        .collect()
}
