//! What is said of kernels that cannot be compiled, and that large ones can.

use std::fmt::Write;

use terna::kernel::{Argument, Backend, Kernel, Options, Scalar, Script, Source, pass_names};

/// Compiles `f(xs, n)` as far as the IR, and calls it.
fn attempt(source: &str) -> Result<String, String> {
    let mut script = Script::parse(Source::new(source, "bad.py")).map_err(|it| it.to_string())?;
    let function = script.function(Some("f")).map_err(|it| it.to_string())?;
    let mut xs = [3_i32, 1, 2];
    let mut arguments = [Argument::from(&mut xs[..]), Scalar::int(2).into()];
    let options =
        Options { backend: Backend::Interpreter, skip: pass_names(), ..Options::default() };
    let kernel =
        Kernel::compile(&function, &arguments.each_ref().map(Argument::ty), &mut script, &options);
    Ok(kernel.map_err(|it| it.to_string())?.call(&mut arguments).unwrap().to_string())
}

const HEADING: &str = "import math, numba, numpy as np
TABLE = np.arange(5)
COUNT = 0
def bump():
    global COUNT
    COUNT += 1
def helper(x, y=1):
    return helper(x - 1)
def f(xs, n):
    ";

#[test]
fn refusals() {
    let bodies = [
        "return xs[",
        "return [x for x in xs]",
        "return xs + 1",
        "return xs[xs]",
        "return xs[n / 2]",
        "return xs[0, 0]",
        "return xs[n > 0]",
        "return xs[::2].reshape(2, 1)",
        "return xs.mean()",
        "print(n)",
        "return missing",
        "return TABLE[n]",
        "return COUNT",
        "bump()",
        "return helper(n)",
        "return helper(n, z=2)",
        "return np.uint64(n) + xs[0]",
        "return n * 0x9E3779B97F4A7C15",
        "return 10**100",
        "return np.sqrt(np.uint8(n))",
        "return np.zeros(n, np.float16)",
        "return np.zeros(n, like=xs)",
        "return np.sum(np.ones(n))",
        "return np.random.rand()",
        "out = []\n    out.append(n)",
        "pairs = zip(xs, xs)",
        "for i in numba.prange(n): pass",
        "for i in n: pass",
        "a, b = 1, 2, 3",
        "total += n",
        "try: pass\n    except ValueError: pass",
        "raise ValueError(f'{n:.2f}')",
        "t = ()\n    for x in xs: t = (t, x)\n    return t",
        "return range(n)",
    ];
    let mut report = String::new();
    for body in bodies {
        writeln!(report, "{}\n", attempt(&format!("{HEADING}{body}")).expect_err(body)).unwrap();
    }
    insta::assert_snapshot!(report);
}

/// Runs `attempt` on a small stack, with `body` as that of `f`.
fn attempt_body(body: String) -> Result<String, String> {
    let attempt = move || attempt(&format!("def f(xs, n):\n{body}"));
    std::thread::Builder::new().stack_size(2 << 20).spawn(attempt).unwrap().join().unwrap()
}

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|number| line(number) + "\n").collect()
}

#[test]
fn long_kernels_compile() {
    let arms = lines(500, |k| format!("    elif n == {}: n = {k}", 500 - k));
    assert_eq!(attempt_body(format!("    if n < 0: pass\n{arms}    return n")).unwrap(), "498");
    let steps = lines(2500, |k| format!("    if xs[{}] > 1:\n        n += 1", k % 3));
    assert_eq!(attempt_body(format!("{steps}    return n")).unwrap(), "1669");
    let sum = " + n".repeat(20_000);
    assert_eq!(attempt_body(format!("    return 0{sum}")).unwrap(), "40000");
}

#[test]
fn deep_kernels_compile() {
    let nested = format!("    return {}n{}", "-(".repeat(5000), ")".repeat(5000));
    assert_eq!(attempt_body(nested).unwrap(), "2");
    let choices = format!("    return {}7", "0 if n < 0 else ".repeat(3000));
    assert_eq!(attempt_body(choices).unwrap(), "7");
    // Each level has a start value that changes type.
    let indent = |depth| "    ".repeat(depth + 1);
    let heads = lines(12, |k| format!("{0}b{k} = 1e30\n{0}for x{k} in xs[1:2]:", indent(k)));
    let tails = lines(12, |k| format!("{0}b{1} = min(b{1}, b{2})", indent(12 - k), 11 - k, 12 - k));
    assert_eq!(
        attempt_body(format!("{heads}{}b12 = x11\n{tails}    return b0", indent(12))).unwrap(),
        "1"
    );
}

#[test]
fn many_variables_of_two_types_do_not_multiply() {
    let starts = lines(40, |k| format!("    v{k} = 0.5 if n > {k} else xs[0]"));
    let updates = lines(40, |k| format!("        v{k} = min(v{k}, x)"));
    let sum = lines(40, |k| format!("    n += v{k}"));
    assert_eq!(
        attempt_body(format!("{starts}    for x in xs:\n{updates}{sum}    return n")).unwrap(),
        "41.0"
    );
}

#[test]
fn kernels_that_explode_are_refused() {
    let doubling = lines(40, |_| "    n = (n, n)".into());
    assert!(attempt_body(doubling).unwrap_err().contains("more than 1024 values"));
    let chain = lines(300, |k| format!("def g{k}(x): return g{}(x)", k + 1));
    assert!(
        attempt_body(format!("    return g0(n)\n{chain}"))
            .unwrap_err()
            .contains("nested more than 200")
    );
    let tree = lines(40, |k| format!("def g{k}(): g{0}(); g{0}()", k + 1));
    assert!(
        attempt_body(format!("    g0()\n{tree}def g40(): pass")).unwrap_err().contains("too large")
    );
}
