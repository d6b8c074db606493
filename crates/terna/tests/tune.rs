//! Tuning measures truly, and changes neither results nor arguments.

use terna::kernel::{self, Argument, Kernel, Options, Script, Source, Tuner};

const PARTITION: &str = "
def partition(xs, pivot):
    k = 0
    for i in range(len(xs)):
        if xs[i] < pivot:
            xs[i], xs[k] = xs[k], xs[i]
            k += 1
    return k
";

/// Tunes on `data`, checks the tuned kernel against the plain one, and gives the explanation.
fn tune(data: &[i32], pivot: i32) -> String {
    let mut script = Script::parse(Source::new(PARTITION, "partition.py")).unwrap();
    let function = script.function(None).unwrap();
    let mut xs = data.to_vec();
    let mut arguments = [Argument::from(&mut xs[..]), Argument::from(pivot)];
    let signature = arguments.each_ref().map(Argument::ty);
    let tuner = Tuner::new(&function, &signature, &mut script, &Options::default()).unwrap();
    let options =
        Options { tuning: Some(tuner.tune(&mut arguments).unwrap()), ..Options::default() };
    assert_eq!(xs, data);

    let tuned = Kernel::compile(&function, &signature, &mut script, &options).unwrap();
    let [expected, actual] = [tuner.untuned(), &tuned].map(|kernel| {
        let mut xs = data.to_vec();
        let count = kernel.call(&mut [Argument::from(&mut xs[..]), Argument::from(pivot)]);
        (count.unwrap().get::<i64>(), xs)
    });
    assert_eq!(actual, expected);
    kernel::explain(&function, &signature, &mut script, &options).unwrap().to_string()
}

/// The percentage that the explanation gives as hard to predict.
fn misses(explanation: &str) -> f64 {
    let (before, _) = explanation.split_once("% were hard to predict").expect(explanation);
    before.rsplit(' ').next().unwrap().parse().unwrap()
}

#[test]
fn a_pattern_is_told_from_noise_with_the_same_odds() {
    let pattern = tune(&Vec::from_iter((0..20_000).map(|i| i % 4)), 2);
    assert!(pattern.contains("of 20000 tests, 50.0% held"), "{pattern}");
    assert!(misses(&pattern) < 1.0, "{pattern}");

    let mut random = fastrand::Rng::with_seed(0);
    let noise = tune(&Vec::from_iter((0..20_000).map(|_| random.i32(0..4))), 2);
    assert!(misses(&noise) > 45.0 && noise.contains("with a branch and"), "{noise}");
}

#[test]
fn there_need_be_nothing_to_measure() {
    assert!(!tune(&[], 0).contains("tuned"));
}
