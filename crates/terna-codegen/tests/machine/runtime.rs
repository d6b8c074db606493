//! Calls, services, executable memory and refusals.

use std::fmt::Write;

use terna_codegen::{Backend, Code, Error};
use terna_ir::{Function, Origin, Outcome, Trap};

use crate::support::{check, compile, legalized};

/// Calls a function that touches only memory that it allocates, or that `args` rightly point to.
fn call(code: &Code, args: &[u64]) -> Outcome {
    // SAFETY: As above.
    unsafe { code.call(args) }
}

fn returned(values: &[u64]) -> Outcome {
    Outcome::Returned(values.into())
}

#[test]
fn an_index_counts_from_the_end_or_traps() {
    let text = "fn f(i: i64, n: i64) {\n p: i64 = index.3 i, n\n return p\n}";
    for code in Backend::available().map(|backend| compile(text, backend)) {
        let index = |i: i64, n| call(&code, &[i as u64, n]);
        assert_eq!([index(4, 5), index(-1, 5), index(-5, 5)], [4, 4, 0].map(|at| returned(&[at])));
        for (i, n) in [(5, 5), (-6, 5), (0, 0), (i64::MIN, 5), (i64::MAX, 5)] {
            assert_eq!(index(i, n), Outcome::Trapped(Trap(3), [i as u64, n][..].into()));
        }
    }
}

#[test]
fn allocations_are_aligned_and_can_fail() {
    let text = "fn f(bytes: i64) {
        p: ptr = call.allocate bytes
        call.release p
        q: ptr = call.allocate_zeroed bytes
        return q
    }";
    for code in Backend::available().map(|backend| compile(text, backend)) {
        for bytes in [0, 1, 100_000] {
            let Outcome::Returned(results) = call(&code, &[bytes]) else { panic!("it trapped") };
            assert!(results[0] != 0 && results[0] % 64 == 0);
            // SAFETY: The service gave that many bytes, and they are freed once.
            unsafe {
                let memory = std::slice::from_raw_parts(results[0] as *const u8, bytes as usize);
                assert!(memory.iter().all(|&byte| byte == 0));
                terna_codegen::release(results[0]);
            }
        }
        assert_eq!(
            [call(&code, &[1 << 62]), call(&code, &[u64::MAX])],
            [returned(&[0]), returned(&[0])]
        );
    }
}

#[test]
fn the_hook_answers_polls() {
    thread_local!(static WANTS_STOP: std::cell::Cell<bool> = const { std::cell::Cell::new(false) });
    terna_codegen::set_interrupt_hook(|| WANTS_STOP.get());
    for backend in Backend::available() {
        let code = compile("fn f() {\n stop: bool = call.interrupted\n return stop\n}", backend);
        for answer in [true, false] {
            WANTS_STOP.set(answer);
            assert_eq!(call(&code, &[]), returned(&[answer.into()]));
        }
    }
}

#[test]
fn control_flow_may_have_any_shape() {
    // A cycle with two entries around a loop with two, and an endless loop that is never reached.
    let text = "fn tangle(p: ptr, n: i64) {
        is_small: bool = lt n, 5:i64
        branch is_small -> left(n, 0.5:f64), right(n, 1.5:f64)
    left(a: i64, x: f64):
        is_lost: bool = eq a, -77:i64
        branch !unlikely is_lost -> lost, inner(a, x)
    right(b: i64, y: f64):
        is_odd: bool = narrow b
        branch is_odd -> inner(b, y), left(b, y)
    inner(c: i64, z: f64):
        d: i64 = add c, 3:i64
        w: f64 = mul z, 1.25:f64
        low: i64 = and d, 12:i64
        stays: bool = ne low, 0:i64
        branch stays -> inner(d, w), after
    after:
        more: bool = lt d, 100:i64
        branch more -> right(d, w), done
    lost:
        branch is_small -> spin, never
    spin:
        jump -> spin
    never:
        unreachable
    done:
        return d, w
    }";
    (0..10).for_each(|n| check(&text.parse().unwrap(), &[], &[n]));
}

/// A function that loads `count` values of the type `ty`, and only then stores them, in reverse.
fn reversal(count: usize, ty: &str, bytes: usize) -> Function {
    let mut text = String::from("fn reverse(p: ptr) {\n");
    for i in 0..count {
        writeln!(text, "a{i}: ptr = offset p, {}:i64\nv{i}: {ty} = load a{i}", i * bytes).unwrap();
    }
    (0..count).for_each(|i| writeln!(text, "store a{}, v{i}", count - 1 - i).unwrap());
    (text + "return\n}").parse().unwrap()
}

#[test]
fn a_frame_may_span_pages_but_not_the_stack() {
    let bytes: Vec<u8> = (0..=250).cycle().take(150 * 64).collect();
    check(&reversal(150, "i32x16", 64), &bytes, &[]);
    for backend in Backend::available().take(1) {
        let function = legalized(&reversal(70, "i64x512", 4096), backend.target());
        assert!(matches!(backend.compile(&function), Err(Error::FrameTooLarge(_))));
    }
}

#[test]
fn any_number_of_values_go_in_and_out() {
    let names = |count| (0..count).map(|i| format!("v{i}")).collect::<Vec<_>>();
    let (params, results) = (names(60).join(": i64, "), names(50).join(", "));
    let text = format!("fn f({params}: i64) {{\n return {results}\n}}");
    let args: Vec<u64> = (100..160).collect();
    for backend in Backend::available() {
        assert_eq!(call(&compile(&text, backend), &args), returned(&args[..50]));
    }
}

#[test]
fn what_has_no_code_is_refused_by_name() {
    let cases = [
        ("v: i64 = opaque.1\n return v", "`opaque.1` of type i64"),
        ("v: f16 = load p\n return v", "`load` of type f16"),
        ("v: f32x64 = load p\n store p, v\n return", "`load` of type f32x64"),
        ("v: i64 = load p\n q: i64 = mod v, v\n return q", "`mod` of type i64"),
        ("leave.1", "an opaque exit"),
    ];
    for backend in Backend::available() {
        for (body, what) in cases {
            let function = format!("fn f(p: ptr) {{\n {body}\n}}").parse().unwrap();
            assert_eq!(backend.compile(&function).unwrap_err(), Error::Unsupported(what.into()));
        }
    }
    assert_eq!("avx3".parse::<Backend>(), Err(Error::UnknownBackend("avx3".into())));
}

#[test]
fn disassembly_knows_origins() {
    let text = "fn f(a: f64, b: f64) {\n c: f64 = div a, b @7\n return c @9\n}";
    for lines in Backend::available().map(|backend| compile(text, backend).disassemble()) {
        assert_eq!(lines.iter().find(|line| line.text.contains("div")).unwrap().origin, Origin(7));
        assert_eq!(
            lines.last().map(|line| (&line.text[..3], line.origin)),
            Some(("ret", Origin(9)))
        );
    }
}

#[test]
fn code_can_be_shared_between_threads() {
    let code =
        compile("fn f(a: i64) {\n b: i64 = mul a, a\n return b\n}", Backend::host().unwrap());
    std::thread::scope(|scope| {
        for n in 0..4 {
            let code = &code;
            scope.spawn(move || assert_eq!(call(code, &[n]), returned(&[n * n])));
        }
    });
}

#[cfg(target_os = "linux")]
#[test]
fn memory_is_never_both_writable_and_executable_and_is_freed() {
    let executable_bytes = || -> u64 {
        let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
        assert!(!maps.contains(" rwx"), "{maps}");
        let size = |line: &str| {
            let mut ends = line.split([' ', '-']).map(|end| u64::from_str_radix(end, 16).unwrap());
            let start = ends.next().unwrap();
            ends.next().unwrap() - start
        };
        maps.lines().filter(|line| line.contains(" r-x")).map(size).sum()
    };
    let (function, backend) = ("fn f() {\n return\n}".parse().unwrap(), Backend::host().unwrap());
    let (_held, before) = (backend.compile(&function).unwrap(), executable_bytes());
    crate::support::seeds(1000).for_each(|_| drop(backend.compile(&function).unwrap()));
    // Other tests hold some code meanwhile, but not a thousand pages.
    assert!(executable_bytes() < before + (1 << 20));
}

#[cfg(unix)]
#[test]
fn accesses_stay_within_their_lanes() {
    // The second half of the file's mapping has nothing behind it, so touching it is fatal.
    const HALF: usize = 1 << 16;
    let file = tempfile::tempfile().unwrap();
    file.set_len(HALF as u64).unwrap();
    // SAFETY: Nothing else knows the file, and only its length is ever touched.
    let memory = unsafe { memmap2::MmapOptions::new().len(2 * HALF).map_mut(&file) }.unwrap();
    let memory = memmap2::MmapRaw::from(memory);
    let end = memory.as_mut_ptr() as u64 + HALF as u64;
    for backend in Backend::available() {
        for (size, lanes) in
            [1, 2, 4, 8].into_iter().flat_map(|size| [2, 4, 16, 64].map(|n| (size, n)))
        {
            let (lane, ty) = (format!("i{}", 8 * size), format!("i{}x{lanes}", 8 * size));
            let text = format!(
                "fn f(whole: ptr, last: ptr) {{
                    v: {ty} = load whole
                    w: {ty} = sub 0:{ty}, v
                    store whole, w
                    n: {ty} = ramp 0:{lane}, 1:{lane}
                    first: boolx{lanes} = eq n, 0:{ty}
                    masked_store last, w, first
                    packed_store last, 7:{ty}, first
                    r: {lane} = load last
                    return r
                }}"
            );
            assert_eq!(
                call(&compile(&text, backend), &[end - size * lanes, end - size]),
                returned(&[7])
            );
        }
    }
}
