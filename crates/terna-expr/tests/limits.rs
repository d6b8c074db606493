//! Huge and deep expressions are answered, on a small stack, and results do not grow.

use std::thread;

use terna_expr::{Context, ErrorKind, Expr, Verdict};

fn on_small_stack(test: impl FnOnce() + Send + 'static) {
    thread::Builder::new().stack_size(2 << 20).spawn(test).unwrap().join().unwrap();
}

fn operations(expr: &Expr) -> usize {
    let mut count = 0;
    expr.fold(|_, _, operands: &[()]| count += usize::from(!operands.is_empty()));
    count
}

fn nested(depth: usize, open: impl Fn(usize) -> String, innermost: &str) -> String {
    (0..depth).map(open).collect::<String>() + innermost + &")".repeat(depth)
}

fn chain(links: usize, link: impl Fn(usize) -> String) -> String {
    let lets: String = (1..=links)
        .map(|i| format!("let t{i} = {} in ", link(i).replace('@', &format!("t{}", i - 1))))
        .collect();
    format!("let t0 = x in {lets} t{links}")
}

#[test]
fn long_and_deep_expressions_do_not_grow() {
    on_small_stack(|| {
        for text in [
            chain(500, |_| "@*@".into()),
            chain(500, |_| "@ + @".into()),
            chain(300, |i| format!("@ + min(@, v{i})*3")),
            chain(300, |i| format!("select(@ < v{i}, @ + {i}, @/2)")),
            (0..100_000).map(|i| format!("v{}*{} + ", i % 30_000, i % 7)).collect::<String>() + "1",
            nested(2000, |i| format!("min(v{i} + {i}, "), "x"),
            nested(2000, |i| format!("select(x == {i}, v{i}, "), "y"),
            nested(2000, |i| format!("(v{i} < x && "), "p"),
            nested(2000, |i| format!("((uint8)v{i} - "), "(uint8)x"),
            nested(50_000, |_| "(-".into(), "x"),
        ] {
            let expr: Expr = text.parse().unwrap();
            let result = Context::new().simplify(&expr).unwrap();
            let reread: Expr = result.to_string().parse().unwrap();
            assert!(
                operations(&reread) <= 4 * operations(&expr)
                    && operations(&result) <= operations(&expr),
                "{}",
                &text[..60]
            );
        }
    });
}

#[test]
fn a_long_built_expression_is_simplified_proved_and_freed() {
    on_small_stack(|| {
        let x = Expr::var("x");
        let sum = (0..100_000).fold(x.clone(), |sum, _| sum + 1);
        let mut context = Context::new();
        assert_eq!(context.simplify(&sum).unwrap().to_string(), "x + 100000");
        assert_eq!(context.prove(&sum.gt(&x)).unwrap(), Verdict::True);
    });
}

#[test]
fn thousands_of_assumptions_are_found_when_they_matter() {
    let mut context = Context::new();
    for i in 0..5000 {
        context.assume(&format!("0 <= v{i} && v{i} < n{}", i % 50).parse().unwrap()).unwrap();
    }
    let answer = context.simplify(&"min(max(v17, 0), n17) + v4999/n49".parse().unwrap()).unwrap();
    assert_eq!(answer.to_string(), "v17");
    let error = context.assume(&"n3 <= v53".parse().unwrap()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Contradiction);
}
