//! Begins and ends the runs, and stands where audio and effects would: in the presentation band.

use std::time::Duration;

use playkernel::Dice;
use playkernel::prelude::*;

use crate::facts::{RunBegin, RunOver};
use crate::names;

struct Run {
    scope: ScopeId,
    seed: u64,
    began: Duration,
}

pub struct DirectorService {
    seeds: std::vec::IntoIter<u64>,
    fired: [u32; names::ALL.len()],
}

impl DirectorService {
    pub fn new(seeds: Vec<u64>) -> Self {
        Self { seeds: seeds.into_iter(), fired: Default::default() }
    }
}

impl Service for DirectorService {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.after(Duration::ZERO, next_run);
        Ok(())
    }
}

fn next_run(cx: &mut Cx<DirectorService>) -> ServiceResult {
    cx.sig().clear();
    cx.fired = Default::default();
    let Some(seed) = cx.seeds.next() else {
        cx.request_shutdown();
        return Ok(());
    };
    for (index, name) in names::ALL.into_iter().enumerate() {
        cx.sig().on(name, move |cx, _| cx.fired[index] += 1, Priority::PRESENTATION);
    }
    // Every service rolls the kernel's dice, so this one line decides the whole run.
    *cx.dice() = Dice::new(seed);
    let scope = cx.create_scope()?;
    let run = Run { scope, seed, began: cx.now() };
    cx.once().subscribe(move |cx, over: &RunOver| end_run(cx, &run, over));
    cx.post(RunBegin { run: scope });
    Ok(())
}

fn end_run(cx: &mut Cx<DirectorService>, run: &Run, over: &RunOver) {
    let ending = if over.survived { "survived" } else { "fell after" };
    let seconds = (cx.now() - run.began).as_secs();
    println!("seed {}: {ending} {seconds} s, at level {}", run.seed, over.level);
    for (name, count) in names::ALL.iter().zip(cx.fired) {
        println!("{count:7} {name}");
    }
    println!("{:7} dropped at the depth cap", cx.sig().dropped());
    cx.end_scope(run.scope);
    cx.after(Duration::from_secs(1), next_run);
}
