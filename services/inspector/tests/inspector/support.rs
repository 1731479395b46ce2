use std::io::{Read, Write};
use std::net::TcpStream;
pub use std::time::Duration;

use playkernel::KernelBuilder;
pub use playkernel::prelude::*;
pub use playkernel_inspector::{Inspector, InspectorSettings};
pub use serde::Serialize;
pub use serde_json::{Value, json};

#[derive(Debug, Serialize, Topic)]
#[topic("Combat.Kill")]
pub struct Kill(#[session] pub Option<SessionId>);

#[derive(Debug, Serialize, Topic)]
#[topic("Quest.Done")]
pub struct Done(pub String);

#[derive(Debug, Hook)]
#[hook("Quest.MayFinish", shown)]
pub struct MayFinish(u32);

#[derive(Hook)]
#[hook("Quest.MayPeek")]
pub struct MayPeek;

pub struct Store;
impl Service for Store {
    fn start(_: &mut Cx<Self>) -> ServiceResult {
        Ok(())
    }
}

pub struct Game;
impl Service for Game {
    fn needs(needs: &mut Needs) {
        needs.service::<Store>();
    }

    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.subscribe(|cx, _: &Kill| {
            let MayFinish(quest) = cx.ask(MayFinish(1))?;
            cx.post(Done(quest.to_string()));
            Ok(())
        });
        cx.guard(|_, _: &mut MayFinish| Ok(()));
        cx.on(|_, _, _: &Done| {});
        Ok(())
    }
}

pub fn builder() -> KernelBuilder {
    Kernel::builder().service(Game).service(Store).service(Inspector::on_port(0))
}

pub fn act<R>(kernel: &mut Kernel, work: impl FnOnce(&mut Cx<Game>) -> R) -> R {
    kernel.with(work).unwrap()
}

/// Sends a request's first lines on another thread, and gives its status and body.
pub fn send(kernel: &Kernel, head: &str) -> std::thread::JoinHandle<(u16, String)> {
    let port = kernel.service().and_then(Inspector::address).unwrap().port();
    let host = if head.contains("Host:") { "" } else { "\r\nHost: localhost" };
    let request = match head.split_once('\n') {
        Some((line, header)) => format!("{line} HTTP/1.1\r\n{header}{host}\r\n\r\n"),
        None => format!("{head} HTTP/1.1{host}\r\n\r\n"),
    };
    std::thread::spawn(move || {
        let mut socket = TcpStream::connect(("127.0.0.1", port)).unwrap();
        socket.write_all(request.as_bytes()).unwrap();
        let mut response = String::new();
        socket.read_to_string(&mut response).unwrap();
        let status = response[9..12].parse().unwrap();
        let (_, body) = response.split_once("\r\n\r\n").unwrap();
        (status, body.to_owned())
    })
}

pub fn request(kernel: &mut Kernel, head: &str) -> (u16, String) {
    let asking = send(kernel, head);
    while !asking.is_finished() {
        kernel.wait_for_work(Duration::from_millis(1));
        kernel.catch_up(kernel.now());
    }
    asking.join().unwrap()
}

/// Time stands still in these tests, so the kernel must not count as stuck.
pub fn boot() -> Kernel {
    boot_watching(true)
}

pub fn boot_watching(always_watch: bool) -> Kernel {
    builder()
        .section(InspectorSettings { stuck_after: Duration::from_secs(600), always_watch, ..Default::default() })
        .boot()
        .unwrap()
}

pub fn api(kernel: &mut Kernel, path: &str) -> Value {
    serde_json::from_str(&request(kernel, &format!("GET /api/{path}")).1).unwrap()
}

pub fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().unwrap().iter()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or("")
}

pub fn mistakes(kernel: &mut Kernel) -> Vec<String> {
    let found = api(kernel, "mistakes");
    list(&found).map(|it| ["flaw", "name", "nearest"].map(|key| text(&it[key])).join(" ").trim().to_owned()).collect()
}

/// Each cascade, as `kind:name(children)`.
pub fn trees(kernel: &mut Kernel) -> Vec<String> {
    fn under(steps: &Value, parent: &Value) -> String {
        let children = list(steps).enumerate().filter(|(_, step)| step["parent"] == *parent);
        let show = |(at, step): (usize, &Value)| {
            format!("{}:{}({})", text(&step["kind"]), text(&step["detail"]), under(steps, &json!(at)))
        };
        children.map(show).collect::<Vec<_>>().join(" ").replace(":(", "(").replace("()", "")
    }
    list(&api(kernel, "cascades")[1]).map(|cascade| under(&cascade["steps"], &Value::Null)).collect()
}
