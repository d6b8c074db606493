//! Calling kernels from Rust, the files that they come from, and what is said of them.

use std::sync::atomic::{AtomicUsize, Ordering};

use terna::kernel::{
    self, Argument, ArgumentType, Array, ArrayType, Backend, DType, Explanation, Kernel, Options,
    Output, Scalar, Script, Source,
};

fn compile(source: &str, arguments: &[Argument<'_>], options: &Options) -> Kernel {
    let mut script = Script::parse(Source::new(source, "test.py")).unwrap();
    let signature = Vec::from_iter(arguments.iter().map(Argument::ty));
    Kernel::compile(&script.function(Some("f")).unwrap(), &signature, &mut script, options).unwrap()
}

fn run(source: &str, arguments: &mut [Argument<'_>]) -> String {
    match compile(source, arguments, &Options::default()).call(arguments) {
        Ok(value) => value.to_string(),
        Err(exception) => format!("{} at {}", exception.class, exception.place.unwrap()),
    }
}

fn explain(source: &str, signature: &[ArgumentType]) -> Explanation {
    let mut script = Script::parse(Source::new(source, "<b>.py")).unwrap();
    kernel::explain(
        &script.function(Some("f")).unwrap(),
        signature,
        &mut script,
        &Options::default(),
    )
    .unwrap()
}

const DOUBLE: &str = "def f(xs):\n    for i in range(len(xs) + 1):\n        xs[i] *= 2\n";

#[test]
fn stores_before_an_exception_are_made() {
    let mut xs = [1, 2, 3];
    assert_eq!(run(DOUBLE, &mut [Argument::from(&mut xs[..])]), "IndexError at test.py:3");
    assert_eq!(xs, [2, 4, 6]);
}

#[test]
fn a_shared_slice_is_never_written() {
    let xs = [1, 2, 3];
    assert_eq!(run(DOUBLE, &mut [xs[..].into()]), "ValueError at test.py:3");
    let kernel = Kernel::from_source(DOUBLE, &[Argument::from(&mut [0][..])]).unwrap();
    let error = kernel.call(&mut [xs[..].into()]).unwrap_err();
    assert_eq!(
        error.to_string(),
        "TypeError: argument 1 was compiled as int32[:], not read-only int32[:]"
    );
}

#[test]
fn other_types_are_refused() {
    let kernel = Kernel::from_source("def f(xs): return xs[0]", &[[0_u64][..].into()]).unwrap();
    for mut arguments in [vec![], vec![[1_u8][..].into()], vec![7_u64.into()], vec![Argument::NONE]]
    {
        assert_eq!(kernel.call(&mut arguments).unwrap_err().class.to_string(), "TypeError");
    }
}

#[test]
fn a_slice_can_be_a_matrix() {
    let cells = [1_i16, 2, 3, 4, 5, 6];
    assert!(Argument::from(&cells[..]).reshape(&[4, 2]).is_err());
    assert!(Argument::from(&cells[..0]).reshape(&[1 << 62, 4, 0]).is_err());
    let mut arguments = [Argument::from(&cells[..]).reshape(&[2, 3]).unwrap()];
    let kernel = Kernel::from_source("def f(m): return m.T[::-1]", &arguments).unwrap();
    let Output::Array(turned) = kernel.call(&mut arguments).unwrap() else { panic!("no array") };
    assert_eq!((turned.shape(), turned.to_vec()), (&[3, 2][..], Some(vec![3_i16, 6, 2, 5, 1, 4])));
}

#[test]
fn threads_share_a_kernel() {
    let source = "import numpy as np\ndef f(n): return np.arange(n).sum()";
    let kernel = &Kernel::from_source(source, &[0_i64.into()]).unwrap();
    std::thread::scope(|scope| {
        for n in 100..104_i64 {
            scope.spawn(move || {
                assert_eq!(kernel.call(&mut [n.into()]).unwrap().get(), Some(n * (n - 1) / 2))
            });
        }
    });
}

#[test]
fn arrays_made_in_a_loop_are_freed() {
    let source = "
import numpy as np
def f(n):
    old = np.zeros(1, np.int64)
    for _ in range(n):
        new = np.empty(2**16, np.int64)
        new[0] = old[0] + 1
        old = new
    return old[0]
";
    let mut arguments = [Argument::from(Scalar::int(1000))];
    assert!(
        explain(source, &[arguments[0].ty()]).stages().all(|(_, ir)| ir.contains("call.release"))
    );
    assert_eq!(run(source, &mut arguments), "1000");
}

#[test]
fn every_kind_of_long_loop_is_interrupted() {
    static POLLS: AtomicUsize = AtomicUsize::new(0);
    kernel::set_interrupt_hook(|| POLLS.fetch_add(1, Ordering::Relaxed) % 3 == 2);
    let xs = vec![1_i64; 1 << 20];
    for body in [
        "while True: xs[0] += 0",
        "for i in range(2**62): total ^= i * i",
        "while total < len(xs):\n        if xs[total] > 1: total += 1",
        "for x in xs:\n        for y in xs: total ^= x * y",
        "for i in range(60_000): total += np.zeros(10**6)[i] > 0",
        "for i in range(len(xs)):\n        j = i\n        while j: j, total = j - 1, total ^ j * j",
    ] {
        let source =
            format!("import numpy as np\ndef f(xs):\n    total = 0\n    {body}\n    return total");
        let mut xs = xs.clone();
        let mut arguments = [Argument::from(&mut xs[..])];
        let kernel =
            compile(&source, &arguments, &Options { interruptible: true, ..Options::default() });
        assert_eq!(
            kernel.call(&mut arguments).unwrap_err().class.to_string(),
            "KeyboardInterrupt",
            "{body}"
        );
    }

    // One loop over an array is polled only if the array's type says that it is vast.
    let source = "def f(xs):\n    total = 0.0\n    for x in xs: total += x\n    return total";
    let mut script = Script::parse(Source::new(source, "f.py")).unwrap();
    let (f, mut arguments) = (script.function(None).unwrap(), [Argument::from(&xs[..])]);
    let ArgumentType::Array(ty) = arguments[0].ty() else { panic!("no array") };
    for is_vast in [false, true] {
        let signature = [ArgumentType::Array(ArrayType { is_vast, ..ty })];
        let options = Options { interruptible: true, ..Options::default() };
        let kernel = Kernel::compile(&f, &signature, &mut script, &options).unwrap();
        assert_eq!(kernel.call(&mut arguments).is_err(), is_vast);
    }
}

#[test]
fn files_as_people_save_them() {
    let clean = "# größe\ndef f(größe):\n    if größe:\n        return 'a' and größe + 1\n    return 1 // größe\n";
    for source in [
        clean.into(),
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        clean.replace("    ", "\t"),
        format!("\u{feff}{clean}"),
        clean.trim_end().into(),
    ] {
        assert_eq!(run(&source, &mut [4_i64.into()]), "5");
        assert_eq!(run(&source, &mut [0_i64.into()]), "ZeroDivisionError at test.py:5");
    }
}

#[test]
fn the_rest_of_a_file_is_left_alone() {
    let source = "
import argparse, terna
from math import *
SCALE = 3
SCALE = SCALE * 2
class Config:
    SCALE = 0
def unrelated():
    yield {SCALE: open('nothing')}
@terna.jit(nogil=True)
def f(x, offset=-SCALE):
    return floor(x * SCALE) + offset
print(unrelated())
if __name__ == '__main__':
    SCALE = 100
";
    assert_eq!(run(source, &mut [1.75.into()]), "4");
}

#[test]
fn an_indented_definition_keeps_its_columns() {
    let text = "    @decorator\n    def f(a, /, b, *, c):\n        return '''\nx'''\n".into();
    let definition = kernel::parse(Source { text, path: "p".into(), first_line: 10 }).unwrap();
    assert_eq!(definition.heading().line(), (11, "    def f(a, /, b, *, c):"));
    let kinds = definition.parameters().iter().map(|it| (it.is_positional, it.is_keyword));
    assert_eq!(Vec::from_iter(kinds), [(true, false), (true, true), (false, true)]);
}

/// A file of this version that holds `data`.
fn npy(version: u8, description: &str, is_fortran: bool, shape: &str, data: &[u8]) -> Vec<u8> {
    let order = if is_fortran { "True" } else { "False" };
    let header =
        format!("{{'descr': '{description}', 'fortran_order': {order}, 'shape': {shape}, }}\n");
    let length = &(header.len() as u32).to_le_bytes()[..if version == 1 { 2 } else { 4 }];
    [b"\x93NUMPY", &[version, 0][..], length, header.as_bytes(), data].concat()
}

#[test]
fn npy_files_of_every_kind() {
    assert_eq!(Output::from_npy(&npy(1, ">i2", false, "()", &[1, 4])).unwrap().get(), Some(260));
    for version in 1..=3 {
        for (description, is_fortran, data) in [
            ("<i2", false, [1, 0, 2, 0, 3, 0, 4, 1]),
            (">i2", false, [0, 1, 0, 2, 0, 3, 1, 4]),
            ("<i2", true, [1, 0, 3, 0, 2, 0, 4, 1]),
        ] {
            let mut array =
                Array::from_npy(&npy(version, description, is_fortran, "(2, 2)", &data)).unwrap();
            assert_eq!(array.to_vec(), Some(vec![1_i16, 2, 3, 260]));
            assert_eq!(Array::from_npy(&array.to_npy()).unwrap(), array);
            assert_eq!(
                run("def f(m): return m[1]", &mut [Argument::from(&mut array)]),
                "[  3 260]"
            );
        }
    }
}

#[test]
fn damaged_npy_files_are_refused() {
    let error = |bytes: &[u8]| Array::from_npy(bytes).unwrap_err().to_string();
    let whole = Array::random(DType::F32, &[3], 0).unwrap().to_npy();
    (0..whole.len()).for_each(|length| _ = error(&whole[..length]));
    assert_eq!(error(&whole[..whole.len() - 1]), "it is cut short, at 11 of 12 bytes of data");
    assert!(error(b"1,2,3\n4,5,6\n").starts_with("it has no valid .npy header"));
    assert!(error(&npy(1, "<c8", false, "(1,)", &[0; 8])).starts_with("its dtype is '<c8'"));
    assert!(error(&npy(1, "<f8", false, "()", &[0; 8])).contains("1 to 8 dimensions"));
    assert!(error(&npy(1, "<f8", false, "(4294967296, 4294967296)", &[])).contains("too large"));
}

const ARGMIN: &str = "
def f(xs):  # </div><script>alert(1)</script>
    best, at = 1e30, -1
    for i in range(len(xs)):
        if xs[i] < best:
            best, at = xs[i], i
    return at
";

#[test]
fn a_start_value_of_another_type_is_vectorised() {
    for xs in [Argument::from(&[0_f32][..]), [0_i64][..].into(), [0_u8][..].into()] {
        let explanation = explain(ARGMIN, &[xs.ty()]);
        let first = &explanation.remarks()[0];
        assert!(first.is_vectorised && first.place.line().0 == 4, "{explanation}");
    }
}

#[test]
fn the_page_links_code_to_lines_and_keeps_text_as_text() {
    let page = explain(ARGMIN, &[Argument::from(&[0_f64][..]).ty()]).html();
    assert_eq!(page.matches("<script>").count(), 1);
    assert!(
        page.contains("&#60;/div&#62;&#60;script&#62;alert(1)") && page.contains("&#60;b&#62;.py")
    );
    let on_the_test = page.lines().filter(|line| line.contains(r#"data-number="5""#));
    assert!(on_the_test.clone().any(|line| line.contains("if xs[i] &#60; best:")));
    assert!(on_the_test.clone().any(|line| line.contains("= load")));
}

#[test]
fn what_is_compiled_can_be_shared_and_errors_can_be_boxed() {
    fn is_shared<T: Send + Sync + std::fmt::Debug>() {}
    fn is_error<T: std::error::Error + Send + Sync + 'static>() {}
    is_shared::<(Kernel, Script, Explanation, Options, Array, kernel::Tuner, kernel::Value)>();
    is_shared::<(Argument<'_>, kernel::RawArguments, kernel::Output, kernel::Tuning)>();
    is_error::<<Backend as std::str::FromStr>::Err>();
    is_error::<terna::Fault>();
    is_error::<terna::cc::Error>();
    is_error::<kernel::Exception>();
    is_error::<kernel::ScriptError>();
    is_error::<terna::builder::BuildError>();
}

#[test]
fn the_page_has_the_rules_that_fired() {
    let page = explain("def f(x):\n    return x - x", &[Argument::from(1_i64).ty()]).html();
    let rules = page.split(r#"aria-label="rules""#).nth(1).unwrap();
    assert!(rules.lines().nth(1).unwrap().contains(r#"data-number="2""#));
}

#[test]
fn short_rows_and_tuples_leave_no_inner_loop() {
    let source = "
def f(points):
    best, at = 1e30, -1
    for i, point in enumerate(points):
        d = 0.0
        for x in point:
            d += x * x
        for axis, weight in ((0, 0.5), (2, 2)):
            d += point[axis] * weight
        if d < best:
            best, at = d, i
    return at
";
    let cells = [3.0, 3.0, 3.0, 1.0, 0.0, 1.0, 2.0, 2.0, 2.0, 0.0, 0.0, 0.0];
    let shaped = |shape: &[usize]| [Argument::from(&cells[..]).reshape(shape).unwrap()];
    let signature = [shaped(&[4, 3])[0].narrowest_ty()];
    let mut script = Script::parse(Source::new(source, "f.py")).unwrap();
    let (f, options) =
        (script.function(None).unwrap(), Options { interruptible: true, ..Options::default() });
    let explanation = kernel::explain(&f, &signature, &mut script, &options).unwrap();
    assert!(explanation.remarks()[0].is_vectorised, "{explanation}");
    let kernel = Kernel::compile(&f, &signature, &mut script, &options).unwrap();
    assert_eq!(kernel.call(&mut shaped(&[4, 3])).unwrap().get(), Some(3));
    let error = kernel.call(&mut shaped(&[3, 4])).unwrap_err().to_string();
    assert!(error.ends_with("as read-only float64[:, 3], not read-only float64[:, 4]"), "{error}");
}

#[test]
fn a_files_constants_have_pythons_values_or_none() {
    let value = |heading: &str| {
        let source = format!("import numpy as np\n{heading}\ndef f(): return K");
        let kernel = Kernel::from_source(&source, &[]).ok()?;
        Some(kernel.call(&mut []).unwrap().to_string())
    };
    for (heading, expected) in [
        ("N = 10**10\nK = N * N", Some("100000000000000000000")),
        ("BITS = 64\nK = (1 << BITS) - 1", Some("18446744073709551615")),
        (
            "N = -2**63\nK = -N, abs(N), N**2 // N, sum((N, N)) // 4, N / 3, 2**(N >> 62)",
            Some(
                "(9223372036854775808, 9223372036854775808, -9223372036854775808, -4611686018427387904, -3.0744573456182584e+18, 0.25)",
            ),
        ),
        ("N = 10**30\nK = N * N", None),
        ("N = 3\nK = N**200", None),
        ("K = np.uint8(200) + np.uint8(100)", None),
        ("K = abs(np.int8(-128))", None),
        ("K = 1\nfrom config import *", None),
        ("K = 1\nif K:\n    from config import *", None),
    ] {
        assert_eq!(value(heading).as_deref(), expected, "{heading}");
    }
}

#[test]
fn a_decorators_fastmath_is_heeded() {
    let source = "import terna\n@terna.jit(fastmath=True)\ndef f(): pass\n@terna.jit(fastmath=False)\ndef g(): pass";
    let script = Script::parse(Source::new(source, "f.py")).unwrap();
    let has_fastmath = |name| script.options(&script.function(Some(name)).unwrap()).fastmath;
    assert_eq!(["f", "g"].map(has_fastmath), [true, false]);
}

#[test]
fn memory_that_was_never_written_does_not_reach_rust() {
    let source = "import numpy as np\ndef f(xs): return np.empty(3, np.uint8), np.empty_like(xs)";
    let mut arguments = [Argument::from(&[7_u8, 7][..])];
    // The interpreter fills such memory with junk.
    let options = Options { backend: Backend::Interpreter, ..Options::default() };
    let result = compile(source, &arguments, &options).call(&mut arguments).unwrap();
    assert_eq!(Vec::from_iter(result.items().iter().map(Output::to_string)), ["[0 0 0]", "[0 0]"]);

    let raw_only = compile(source, &arguments, &Options { uninitialized_empty: true, ..options });
    assert!(raw_only.call(&mut arguments).unwrap_err().to_string().ends_with("no safe call"));
}
