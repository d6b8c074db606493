//! Runs the doctests of `tests/kernels/*.py` on compiled code.
//!
//! `python -m doctest` runs the same files, so the answers are Python's own. The cases that it
//! skips are those where a kernel is meant to differ.

use terna::kernel::{
    Argument, Backend, Kernel, Options, Output, Script, Source, Value, pass_names,
};

const TRACEBACK: &str = "Traceback (most recent call last):";

/// `>>> print(function(arguments))`, and what it prints or raises.
struct Case<'a> {
    function: &'a str,
    arguments: &'a str,
    expected: String,
}

fn cases(text: &str) -> Vec<Case<'_>> {
    let examples = text.split("    >>> print(").skip(1).map(|example| {
        let (call, output) = example.split_once('\n').unwrap();
        let (function, arguments) = call.split("  #").next().unwrap().split_once('(').unwrap();
        let lines = output.lines().map_while(|line| line.strip_prefix("    "));
        let lines =
            lines.take_while(|line| !line.starts_with("\"\"\"")).filter(|it| *it != TRACEBACK);
        let expected =
            Vec::from_iter(lines.map(|it| it.trim_start_matches("<BLANKLINE>"))).join("\n");
        Case { function, arguments: arguments.strip_suffix("))").unwrap(), expected }
    });
    examples.collect()
}

/// What calling `function` prints or raises.
fn call(
    script: &mut Script,
    function: &str,
    values: &mut [Value],
    options: &Options,
) -> Result<Value, String> {
    let mut arguments = Vec::from_iter(values.iter_mut().map(|value| match value {
        Output::Scalar(scalar) => Argument::from(*scalar),
        Output::Array(array) => Argument::from(array),
        Output::None => Argument::NONE,
        other => panic!("{other} cannot be an argument"),
    }));
    let signature = Vec::from_iter(arguments.iter().map(Argument::narrowest_ty));
    let function = script.function(Some(function)).unwrap();
    let kernel =
        Kernel::compile(&function, &signature, script, options).map_err(|it| it.to_string())?;
    kernel.call(&mut arguments).map_err(|mut exception| {
        exception.place = None;
        exception.to_string()
    })
}

fn check(path: &str, text: &str) {
    let cases = cases(text);
    assert!(!cases.is_empty());
    // Kernels make the arguments too, which then reach the function as values of no known size.
    let makers = cases.iter().enumerate().map(|(number, case)| {
        format!(
            "def case_{number}():\n    return ({}{})\n",
            case.arguments,
            if case.arguments.is_empty() { "" } else { "," }
        )
    });
    let mut script =
        Script::parse(Source::new(format!("{text}\n{}", String::from_iter(makers)), path)).unwrap();

    let plain = Options { backend: Backend::Interpreter, skip: pass_names(), ..Options::default() };
    let polled = Options { interruptible: true, ..Options::default() };
    let mut failures = Vec::new();
    for (number, case) in cases.iter().enumerate() {
        let values = call(&mut script, &format!("case_{number}"), &mut [], &plain).unwrap();
        for options in [&plain, &polled] {
            let result = call(&mut script, case.function, &mut values.items().to_vec(), options);
            let found = result.map_or_else(|error| error, |value| value.to_string());
            if found != case.expected {
                let Case { function, arguments, expected } = case;
                let backend = options.backend.name();
                failures.push(format!(
                    "{function}({arguments}) on {backend}:\n{found}\nand not\n{expected}"
                ));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

macro_rules! files {
    ($($name:ident),*) => {$(
        #[test]
        fn $name() {
            let path = concat!(stringify!($name), ".py");
            check(path, include_str!(concat!("kernels/", stringify!($name), ".py")));
        }
    )*};
}

files!(arithmetic, arrays, control, library, merges, printing);
