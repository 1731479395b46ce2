//! The boot specs, one test each.

use libtest_mimic::{Arguments, Trial};

fn main() {
    let trials = playkernel_specs::framework().into_iter().flat_map(|(suite, specs)| {
        let trial = move |spec| move || Ok(playkernel_specs::run(suite, &[spec])?);
        specs.into_iter().map(move |spec| Trial::test(format!("{suite}::{}", spec.name), trial(spec)))
    });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit();
}
