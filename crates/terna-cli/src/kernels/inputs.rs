//! A kernel's arguments, as they are written on the command line.

use std::fs;
use std::num::IntErrorKind;
use std::path::{Path, PathBuf};

use terna::kernel::{
    Argument, Array, Callable, DType, Exception, Kernel, MAX_DIMENSIONS, Scalar, ScalarType, Value,
};

/// The value of one parameter.
#[derive(Clone, PartialEq)]
pub enum Input {
    Default,
    None,
    Scalar(Scalar),
    Array(Array),
}

impl Input {
    pub fn argument(&mut self) -> Argument<'_> {
        match self {
            Input::Default => Argument::DEFAULT,
            Input::None => Argument::NONE,
            Input::Scalar(scalar) => (*scalar).into(),
            Input::Array(array) => array.into(),
        }
    }
}

pub fn call(kernel: &Kernel, inputs: &mut [Input]) -> Result<Value, Exception> {
    kernel.call(&mut Vec::from_iter(inputs.iter_mut().map(Input::argument)))
}

/// Reads an input for each parameter of `function`, and adds the files that it reads to `files`.
pub fn bind(
    function: &Callable,
    words: &[String],
    files: &mut Vec<PathBuf>,
) -> Result<Vec<Input>, String> {
    let (name, parameters) = (function.definition.name(), function.definition.parameters());
    let usage =
        format!("`{name}({})`", Vec::from_iter(parameters.iter().map(|it| &*it.name)).join(", "));
    let (mut inputs, mut next) = (vec![Input::Default; parameters.len()], 0);
    for word in words {
        let is_name = |text: &str| text.chars().all(|it| it.is_alphanumeric() || it == '_');
        let keyword =
            word.split_once('=').filter(|(name, _)| is_name(name) && !Path::new(word).exists());
        let (position, text) = match keyword {
            Some((keyword, text)) => {
                let position = parameters.iter().position(|it| it.name == keyword);
                (position.ok_or_else(|| format!("{usage} has no parameter `{keyword}`"))?, text)
            }
            None if next == parameters.len() => {
                return Err(format!("{usage} is given too many arguments, from `{word}` on"));
            }
            None => {
                next += 1;
                (next - 1, word.as_str())
            }
        };
        let parameter = &parameters[position].name;
        if inputs[position] != Input::Default {
            return Err(format!("{usage} is given `{parameter}` twice"));
        }
        inputs[position] = read(text, position as u64, files)
            .map_err(|reason| format!("cannot use `{text}` for `{parameter}`: {reason}"))?;
    }
    let is_missing = |&at: &usize| inputs[at] == Input::Default && function.defaults[at].is_none();
    match (0..inputs.len()).find(is_missing) {
        Some(at) => Err(format!(
            "{usage} needs an argument for `{}`, such as 3, [3,1,2], data.npy or random:float32:1000",
            parameters[at].name
        )),
        None => Ok(inputs),
    }
}

fn read(text: &str, seed: u64, files: &mut Vec<PathBuf>) -> Result<Input, String> {
    let array = match text.splitn(3, ':').collect::<Vec<_>>()[..] {
        _ if text.to_lowercase().ends_with(".npy") => {
            files.push(text.into());
            match fs::read(text).and_then(|it| Value::from_npy(&it)).map_err(|it| it.to_string())? {
                Value::Array(array) => array,
                Value::Scalar(scalar) => return Ok(Input::Scalar(scalar)),
                other => unreachable!("{other} is in no file"),
            }
        }
        ["None"] => return Ok(Input::None),
        ["zeros", ty, lengths] => {
            Array::zeros(dtype(ty)?, &shape(lengths)?).map_err(|it| it.to_string())?
        }
        ["random", ty, lengths] => {
            Array::random(dtype(ty)?, &shape(lengths)?, seed).map_err(|it| it.to_string())?
        }
        [kind @ ("zeros" | "random"), ..] => {
            return Err(format!("write {kind}:DTYPE:SHAPE, as in {kind}:float32:1000"));
        }
        [ty, value] => return literal(value, Some(dtype(ty)?)),
        _ => return literal(text, None),
    };
    Ok(Input::Array(array))
}

fn dtype(name: &str) -> Result<DType, String> {
    DType::from_name(name).ok_or_else(|| {
        format!("`{name}` is not a dtype; choose from {}", DType::ALL.map(DType::name).join(", "))
    })
}

fn shape(text: &str) -> Result<Vec<usize>, String> {
    let lengths = text.split(['x', ',']).map(|length| length.trim().replace('_', "").parse().ok());
    lengths
        .collect::<Option<_>>()
        .ok_or_else(|| format!("`{text}` is not a shape, such as 1000 or 480x640"))
}

/// A number, or nested lists of them.
fn literal(text: &str, dtype: Option<DType>) -> Result<Input, String> {
    let text = text.trim();
    if !text.starts_with('[') {
        return number(text, dtype).map(Input::Scalar);
    }
    let mut words = Vec::new();
    let shape = list(text, 1, &mut words)?;
    let dtype = match dtype {
        Some(dtype) => dtype,
        None => {
            let types = words.iter().map(|word| number(word, None).map(|it| it.ty().dtype()));
            types.collect::<Result<Vec<_>, _>>()?.into_iter().max().unwrap_or(DType::F64)
        }
    };
    let numbers =
        words.iter().map(|word| number(word, Some(dtype))).collect::<Result<Vec<_>, _>>()?;
    Array::from_fn(dtype, &shape, |at| numbers[at].bits())
        .map(Input::Array)
        .map_err(|it| it.to_string())
}

/// Adds the words in nested lists to `words`, and gives their shape.
fn list<'t>(text: &'t str, depth: usize, words: &mut Vec<&'t str>) -> Result<Vec<usize>, String> {
    let Some(inside) = text.strip_prefix('[') else {
        words.push(text);
        return Ok(Vec::new());
    };
    let inside =
        inside.strip_suffix(']').ok_or("a `[` is not closed; quote a list that has spaces")?;
    if depth > MAX_DIMENSIONS {
        return Err(format!("an array has at most {MAX_DIMENSIONS} dimensions"));
    }
    let mut nesting = 0;
    let items = inside.trim().split_terminator(|it| {
        nesting += i32::from(it == '[') - i32::from(it == ']');
        it == ',' && nesting == 0
    });
    let shapes =
        items.map(|item| list(item.trim(), depth + 1, words)).collect::<Result<Vec<_>, _>>()?;
    if shapes.iter().any(|shape| *shape != shapes[0]) {
        return Err("its rows are not all of one length".into());
    }
    Ok([shapes.len()].into_iter().chain(shapes.into_iter().next().unwrap_or_default()).collect())
}

fn number(text: &str, dtype: Option<DType>) -> Result<Scalar, String> {
    let digits = text.replace('_', "");
    let scalar = match (text, digits.parse()) {
        ("True" | "False", _) => Scalar::bool(text == "True"),
        (_, Ok(integer)) => Scalar::int(integer),
        (_, Err(error)) if matches!(error.kind(), IntErrorKind::PosOverflow | IntErrorKind::NegOverflow)
            && digits.bytes().skip(1).all(|it| it.is_ascii_digit())
            && !dtype.is_some_and(DType::is_float) =>
        {
            let bits = digits.parse().ok().filter(|_| dtype.is_some());
            Scalar::from_bits(ScalarType::NumPy(DType::U64), bits.ok_or(format!("{text} does not fit 64 signed bits"))?)
        }
        _ => Scalar::float(digits.parse().map_err(|_| {
            format!("`{text}` is not a number, a list, a .npy file, random:DTYPE:SHAPE or zeros:DTYPE:SHAPE")
        })?),
    };
    let Some(dtype) = dtype else { return Ok(scalar) };
    let converted = scalar.rounded_to(dtype).or(scalar.exactly(ScalarType::NumPy(dtype)));
    converted.ok_or(format!("{text} is not a {dtype}"))
}
