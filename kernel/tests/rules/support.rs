//! A service that writes down what it hears, and a few facts.

pub use std::time::Duration;

pub use playkernel::prelude::*;
pub use serde::Serialize;

#[derive(Default)]
pub struct Log(pub Vec<String>);

impl Log {
    pub fn note(&mut self, what: impl ToString) {
        self.0.push(what.to_string());
    }
}

impl Service for Log {
    fn start(_: &mut Cx<Self>) -> ServiceResult {
        Ok(())
    }
}

#[derive(Debug, Serialize, serde::Deserialize, Topic)]
#[topic("Combat.Hit")]
pub struct Hit(pub u32);

#[derive(Debug, Serialize, Topic)]
#[topic("Shop.Sale")]
pub struct Sale(pub u32);

#[derive(Debug, Serialize, Topic)]
#[topic("Match.Goal")]
pub struct Goal(#[scope] pub Option<ScopeId>);

#[derive(Debug, Serialize, Milestone)]
#[milestone("Player.Ready")]
pub struct Ready(pub SessionId);

#[derive(Debug, Hook)]
#[hook("Shop.MayBuy")]
pub struct MayBuy(pub u32);

/// Panics when it is dropped.
#[derive(Debug, Default, Serialize, Topic)]
#[topic("Test.Bomb")]
pub struct Bomb;

impl Drop for Bomb {
    fn drop(&mut self) {
        panic!("boom");
    }
}

pub fn game<R>(wire: impl FnOnce(&mut Cx<Log>) -> ServiceResult<R>) -> TestKernel {
    game_from(Kernel::builder(), wire)
}

pub fn game_from<R>(
    builder: playkernel::KernelBuilder,
    wire: impl FnOnce(&mut Cx<Log>) -> ServiceResult<R>,
) -> TestKernel {
    let mut game = TestKernel::boot(builder.service(Log::default())).unwrap();
    act(&mut game, wire).unwrap();
    game
}

/// A builder with these keys in its `kernel` section.
pub fn configured(keys: &str) -> playkernel::KernelBuilder {
    Kernel::builder().settings(Settings::from_text("test.ron", format!("(kernel: ({keys}))")))
}

pub const fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

pub fn act<R>(game: &mut Kernel, work: impl FnOnce(&mut Cx<Log>) -> R) -> R {
    game.with(work).unwrap()
}

/// Takes what has been noted, joined by spaces.
pub fn heard(game: &mut Kernel) -> String {
    act(game, |cx| std::mem::take(&mut cx.0).join(" "))
}

pub fn says<T>(what: &'static str) -> impl Fn(&mut Cx<Log>, &T) + use<T> {
    move |cx, _| cx.note(what)
}

pub fn allows<K>(what: &'static str) -> impl Fn(&mut Cx<Log>, &mut K) -> ServiceResult + use<K> {
    move |cx, _| {
        cx.note(what);
        Ok(())
    }
}

pub fn names(cx: &mut Cx<Log>, event: &Event) {
    cx.note(event.topic());
}

pub fn name_of(cx: &mut Cx<Log>, session: SessionId) -> String {
    cx.sessions().player(session).unwrap().to_string()
}
