//! Built functions compute what the same Rust does, and mistakes in building are reported.

use std::cell::Cell;

use terna::builder::{BuildError, Builder, Expr};
use terna::kernel::{Argument, DType, Element, Kernel, Options};

fn compile(f: &Builder) -> Kernel {
    f.compile(&Options::default()).unwrap()
}

/// Checks `build` against `rust` on every pair of `values`, in a loop so that vectors are used.
fn check<T: Element, U: Element + std::fmt::Debug>(
    values: &[T],
    build: impl for<'f> Fn(Expr<'f>, Expr<'f>) -> Expr<'f>,
    rust: impl Fn(T, T) -> U,
) {
    let f = Builder::new("pairs");
    let (a, b, out) = (f.slice(T::DTYPE), f.slice(T::DTYPE), f.slice_mut(U::DTYPE));
    f.for_range(0, out.len(), |i| out.set(i, build(a.get(i), b.get(i))));
    let pairs = values.iter().flat_map(|&a| values.iter().map(move |&b| (a, b)));
    let (a, b): (Vec<T>, Vec<T>) = pairs.cycle().take(301).unzip();
    let mut out = vec![U::from_bits(0); a.len()];
    compile(&f).call(&mut [a[..].into(), b[..].into(), out.as_mut_slice().into()]).unwrap();
    let expected = Vec::from_iter(a.iter().zip(&b).map(|(&a, &b)| rust(a, b)));
    assert_eq!(format!("{out:?}"), format!("{expected:?}"));
}

macro_rules! integers {
    ($($ty:ident),*) => {$(
        #[test]
        fn $ty() {
            let values = [1, 7, 100, !0, !6, $ty::MAX, $ty::MAX / 2 + 1, $ty::MIN | 1];
            check(&values, |a, b| a * b - -a, |a, b| a.wrapping_mul(b).wrapping_add(a));
            check(&values, |a, b| (a ^ 1) / b, |a, b| (a ^ 1).wrapping_div(b));
            check(&values, |a, b| a % b, $ty::wrapping_rem);
            check(&values, |a, b| a << b ^ a >> b, |a, b| a.wrapping_shl(b as u32) ^ a.wrapping_shr(b as u32));
            check(&values, |a, b| a.min(b) | !a.max(b), |a, b| a.min(b) | !a.max(b));
            check(&values, |a, b| a.gt(b) ^ a.le(7), |a, b| (a > b) ^ (a <= 7));
            check(&values, |a, _| a.cast(DType::F32), |a, _| a as f32);
            check(&values, |a, _| a.cast(DType::I16), |a, _| a as i16);
        }
    )*};
}

mod integers {
    use super::*;

    integers!(i8, u8, i32, u32, i64, u64);
}

#[test]
fn floats() {
    let values = [0.0, -0.0, 1.5, -300.7, 1e30, f32::NAN, f32::NEG_INFINITY];
    check(&values, |a, b| (a + 0.1) / b, |a, b| (a + 0.1) / b);
    check(&values, |a, b| a % b, |a, b| a % b);
    check(&values, |a, b| a.ge(b).select(-a, 2), |a, b| if a >= b { -a } else { 2.0 });
    check(&values, |a, _| a.cast(DType::I8), |a, _| a as i8);
    check(&values, |a, _| a.cast(DType::U64), |a, _| a as u64);
    check(&values, |a, _| a.cast(DType::Bool).cast(DType::F64), |a, _| f64::from(a != 0.0));
}

#[test]
fn control_flow() {
    let f = Builder::new("first_long_run");
    let (starts, limit) = (f.slice(DType::U32), f.scalar(DType::I64));
    let total = f.variable(0_i64);
    f.for_range(0, starts.len(), |i| {
        let (n, steps) = (f.variable(starts.get(i)), f.variable(0_i64));
        f.break_if(n.get().eq(0).unlikely());
        f.while_loop(
            || n.get().ne(1),
            || {
                let is_even = (n.get() & 1).eq(0).unpredictable();
                f.branch(is_even, || n.set(n.get() / 2), || n.set(n.get() * 3 + 1));
                steps.set(steps.get() + 1);
            },
        );
        f.when(steps.get().gt(limit), || f.ret(&[i, steps.get()]));
        total.set(total.get() + steps.get());
    });
    f.ret(&[total.get()]);
    let kernel = compile(&f);
    let call =
        |starts: &[u32]| kernel.call(&mut [starts.into(), 100_i64.into()]).unwrap().to_string();
    assert_eq!(call(&[6, 3, 0, 27]), "15");
    assert_eq!(call(&[6, 27, 0]), "(np.int64(1), np.int64(111))");
}

#[test]
fn bad_indices_and_divisors_raise_after_the_stores_before_them() {
    let f = Builder::new("scatter");
    let (indices, out) = (f.slice(DType::I64), f.slice_mut(DType::I64));
    f.for_range(0, indices.len(), |i| out.set(indices.get(i), (i + 10) / (indices.get(i) - 2)));
    let kernel = compile(&f);
    for (bad, message) in [
        (-1, "index -1 is out of bounds for length 4"),
        (4, "index 4 is out of bounds for length 4"),
        (2, "attempt to divide by zero"),
    ] {
        let (indices, mut out) = ([3_i64, bad, 0], [0_i64; 4]);
        let error =
            kernel.call(&mut [indices[..].into(), Argument::from(&mut out[..])]).unwrap_err();
        assert_eq!((error.message.unwrap().as_str(), out), (message, [0, 0, 0, 10]));
        assert!(error.place.unwrap().source.path.ends_with("builder.rs"));
    }
}

#[test]
fn mistakes_are_errors_at_the_callers_line() {
    let mistake = |build: fn(&Builder)| {
        let f = Builder::new("wrong");
        build(&f);
        let Err(BuildError::Misuse { message, location }) = f.compile(&Options::default()) else {
            panic!("it compiled");
        };
        assert_eq!(location.file(), file!());
        message
    };
    assert_eq!(
        mistake(|f| _ = f.scalar(DType::I32) + f.scalar(DType::I64)),
        "expected int32, not int64"
    );
    assert_eq!(mistake(|f| _ = f.scalar(DType::U8).lt(300)), "uint8 does not hold 300");
    assert_eq!(mistake(|f| _ = f.scalar(DType::F32) << 1), "float32 has no `shl`");
    assert_eq!(
        mistake(|f| f.slice(DType::U8).set(0, 0)),
        "this slice is shared; make it with `slice_mut`"
    );
    assert_eq!(mistake(|f| f.break_if(f.scalar(DType::Bool))), "this is not inside a loop");
    assert_eq!(
        mistake(|f| f.ret(&[Builder::new("other").scalar(DType::I64)])),
        "this is a value of another function"
    );
    assert_eq!(
        mistake(|f| f.for_range(0, 9, |_| _ = f.compile(&Options::default()))),
        "the function is compiled from inside one of its own bodies"
    );
    let escape = |f: &Builder| {
        let last = Cell::new(f.scalar(DType::I64));
        f.for_range(0, 9, |i| last.set(i));
        f.ret(&[last.get()]);
    };
    assert_eq!(mistake(escape), "this value's body has ended; keep it in a variable");
}

#[test]
fn tuning_reports_its_progress_and_keeps_the_result() {
    let f = Builder::new("walk");
    let (xs, state) = (f.slice(DType::U32), f.variable(1_u32));
    f.for_range(0, xs.len(), |i| {
        let is_odd = ((xs.get(i) ^ state.get()) & 1).eq(1);
        f.branch(is_odd, || state.set(state.get() * 3 + 1), || state.set(state.get() >> 1));
    });
    f.ret(&[state.get()]);
    let xs = Vec::from_iter((0..1000).map(|i: u32| i.wrapping_mul(2_654_435_761) >> 9));
    let (sender, steps) = std::sync::mpsc::channel();
    let tuner = f.tuner(&Options::default()).unwrap();
    let tuner = tuner.with_progress(move |done, total| sender.send((done, total)).unwrap());
    let tuning = Some(tuner.tune(&mut [xs[..].into()]).unwrap());
    let steps = Vec::from_iter(steps.try_iter());
    assert_eq!(steps, Vec::from_iter((0..steps[0].1).map(|done| (done, steps[0].1))));
    let tuned = f.compile(&Options { tuning, ..Options::default() }).unwrap();
    let [tuned, untuned] =
        [&tuned, tuner.untuned()].map(|it| it.call(&mut [xs[..].into()]).unwrap());
    assert_eq!(tuned, untuned);
}
