//! Any text is refused, or is simplified to text that reads back, without a panic.
#![no_main]

use terna_expr::{Context, Expr};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(expr) = text.parse::<Expr>() else { return };
    let mut context = Context::new().with_fast_math(text.len().is_multiple_of(2));
    let Ok(result) = context.simplify(&expr) else { return };
    let reread: Expr = result.to_string().parse().expect("a result reads back");
    context.simplify(&reread).expect("a result is well typed");
    let _ = context.prove(&expr);
    if context.assume(&expr).is_ok() {
        let _ = context.simplify(&reread);
    }
});
