pub use std::time::Duration;
use std::time::Instant;

use playkernel::KernelBuilder;
pub use playkernel::prelude::*;
pub use playkernel_cluster::prelude::*;
pub use playkernel_cluster::{AskError, ClusterSettings};
pub use playkernel_testkit::{Nats, Proxy};
pub use serde::{Deserialize, Serialize};

pub const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Debug, Serialize, Deserialize, Topic)]
#[topic("Chat.Say")]
pub struct Say(pub u32);

#[derive(Debug, Serialize, Deserialize, Topic)]
#[topic("Chat.Whisper")]
pub struct Whisper(pub PlayerId, pub u32);

/// Answered with the server's name. 1 is refused, 2 is kept unanswered, and 3 is ignored.
#[derive(Debug, Serialize, Deserialize)]
pub struct Who(pub u32);
impl Question for Who {
    const NAME: &'static str = "Test.Who";
    type Answer = String;
}

#[derive(Default)]
pub struct Game {
    /// Each chat fact, as `sender:payload`.
    pub heard: Vec<String>,
    /// The cluster's own facts, and faults.
    pub notes: Vec<String>,
    pub kept: Vec<playkernel_cluster::Responder<Who>>,
    pub answers: Vec<Result<String, AskError>>,
}

impl Service for Game {
    fn needs(needs: &mut Needs) {
        needs.service::<Cluster>();
    }

    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.on_named("Chat.*", |game, io, event| {
            let sender = io.origin().map_or("", |origin| &origin.peer);
            game.heard.push(format!("{sender}:{:?}", event.payload()));
        })?;
        cx.on_named("Cluster.*", |game, _, event| game.notes.push(format!("{:?}", event.payload())))?;
        cx.on(|game, _, fault: &Fault| game.notes.push(format!("Fault {fault}")));
        let name = cx.server_name()?;
        cx.on(move |game, _, asked: &Asked<Who>| {
            match asked.question.0 {
                1 => asked.responder.refuse("no"),
                2 => game.kept.push(asked.responder.clone()),
                3 => {}
                _ => asked.responder.answer(&name)?,
            }
            Ok(())
        });
        Ok(())
    }
}

/// `Say` is covered three times over.
pub fn cluster() -> Cluster {
    let cluster = Cluster::default().share::<Say>().share_named("Chat.*").share_named("Chat.Say");
    cluster.share_to(|whisper: &Whisper| &whisper.0).answers::<Who>()
}

pub fn settings(port: u16, name: &str) -> ClusterSettings {
    let url = Nats::url(port).as_str().into();
    ClusterSettings { namespace: "test".into(), name: name.into(), url, ..ClusterSettings::default() }
}

pub fn builder(settings: ClusterSettings, cluster: Cluster) -> KernelBuilder {
    Kernel::builder().section(settings).service(cluster).service(Game::default())
}

pub struct Node {
    pub kernel: Kernel,
    booted_at: Instant,
}

impl Node {
    pub fn new(port: u16, name: &str) -> Self {
        Self::of(builder(settings(port, name), cluster()))
    }

    pub fn of(builder: KernelBuilder) -> Self {
        Self { kernel: builder.boot().unwrap(), booted_at: Instant::now() }
    }

    pub fn game(&self) -> &Game {
        self.kernel.service().unwrap()
    }

    pub fn cluster(&self) -> &Cluster {
        self.kernel.service().unwrap()
    }

    pub fn act<R>(&mut self, work: impl FnOnce(&mut Cx<Game>) -> R) -> R {
        self.kernel.with(work).unwrap()
    }

    pub fn share_says(&mut self, numbers: std::ops::Range<u32>) {
        for number in numbers {
            self.kernel.publish_remote(&Say(number));
        }
    }

    pub fn step(&mut self) {
        self.kernel.catch_up(self.booted_at.elapsed());
    }

    #[track_caller]
    pub fn until(&mut self, holds: impl Fn(&Self) -> bool) {
        until(&mut [self], |nodes| holds(nodes[0]));
    }

    /// Waits for so many chat facts, and takes all that have come.
    #[track_caller]
    pub fn hears(&mut self, count: usize) -> String {
        self.until(|node| node.game().heard.len() >= count);
        self.act(|cx| std::mem::take(&mut cx.heard)).join(" ")
    }

    /// Waits for a note that holds `part`, and takes it with those before it.
    #[track_caller]
    pub fn notes(&mut self, part: &str) -> String {
        let place = |game: &Game| game.notes.iter().position(|note| note.contains(part));
        self.until(|node| place(node.game()).is_some());
        let last = place(self.game()).unwrap();
        let notes: Vec<_> = self.act(|cx| cx.notes.drain(..=last).collect());
        notes.join("; ")
    }
}

#[track_caller]
pub fn until(nodes: &mut [&mut Node], holds: impl Fn(&[&mut Node]) -> bool) {
    let began = Instant::now();
    while !holds(nodes) {
        let state = || Vec::from_iter(nodes.iter().map(|node| (&node.game().notes, node.game().heard.last())));
        assert!(began.elapsed() < PATIENCE, "it never held: {:?}", state());
        nodes[0].kernel.wait_for_work(Duration::from_millis(2));
        for node in nodes.iter_mut() {
            node.step();
        }
    }
}

/// The first node asks.
#[track_caller]
pub fn ask(nodes: &mut [&mut Node], whom: Whom, question: u32, deadline: Duration) -> Result<String, AskError> {
    nodes[0].act(|cx| cx.ask_server(whom, &Who(question), deadline, |cx, answer| cx.answers.push(answer)));
    until(nodes, |nodes| !nodes[0].game().answers.is_empty());
    nodes[0].act(|cx| cx.answers.remove(0))
}

/// Whispers 0 until it arrives, since a subscription takes a moment to reach the broker.
pub fn join(from: &mut Node, at: &mut Node, player: &str) -> SessionId {
    let session = at.kernel.start_session(player).unwrap();
    while at.game().heard.is_empty() {
        let absent = from.cluster().dropped().absent;
        from.kernel.publish_remote(&Whisper(player.into(), 0));
        until(&mut [at, from], |nodes| {
            !nodes[0].game().heard.is_empty() || nodes[1].cluster().dropped().absent > absent
        });
    }
    from.hears(1);
    at.hears(1);
    session
}
