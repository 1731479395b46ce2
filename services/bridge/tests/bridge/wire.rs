//! HTTP written by hand, and the game that answers it.

use std::collections::HashMap;

use playkernel::settings::Secret;
pub use playkernel_bridge::http::{Call, Callers, Request, Responder, Response};
pub use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
pub use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::ClientRequestBuilder;
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream};

use crate::support::*;

pub const ADMIN: &str = "the-admins-long-secret";

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    headers: HashMap<String, String>,
    pub body: String,
}

impl Answer {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }
}

pub struct Wire(pub BufReader<TcpStream>);

impl Wire {
    pub async fn open(server: &Server) -> Self {
        Self(BufReader::new(TcpStream::connect(("127.0.0.1", server.port)).await.unwrap()))
    }

    /// Sends a line such as `GET /`, and more headers.
    pub async fn send(&mut self, line: &str, headers: &[&str]) {
        let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
        self.write(&format!("{line} HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n")).await;
    }

    pub async fn write(&mut self, text: &str) {
        self.0.write_all(text.as_bytes()).await.unwrap();
    }

    pub async fn head(&mut self) -> Answer {
        let status = self.line().await.split(' ').nth(1).expect("a status line").parse().unwrap();
        let mut headers = HashMap::new();
        while let Some((name, value)) = self.line().await.split_once(": ") {
            headers.insert(name.to_lowercase(), value.to_owned());
        }
        Answer { status, headers, body: String::new() }
    }

    pub async fn answer(&mut self) -> Answer {
        let mut answer = self.head().await;
        let mut body = vec![0; answer.header("content-length").parse().unwrap_or(0)];
        self.0.read_exact(&mut body).await.unwrap();
        answer.body = String::from_utf8(body).unwrap();
        answer
    }

    /// Waits for the server to close the socket, and gives how many more bytes came.
    pub async fn closed(&mut self) -> usize {
        let mut rest = Vec::new();
        _ = tokio::time::timeout(PATIENCE, self.0.read_to_end(&mut rest)).await.expect("the socket stayed open");
        rest.len()
    }

    async fn line(&mut self) -> String {
        let mut line = String::new();
        tokio::time::timeout(PATIENCE, self.0.read_line(&mut line)).await.unwrap().unwrap();
        line.trim_end().to_owned()
    }
}

/// Makes one request, with no body, on a socket of its own.
pub async fn ask(server: &Server, line: &str, headers: &[&str]) -> Answer {
    let mut wire = Wire::open(server).await;
    wire.send(line, headers).await;
    wire.answer().await
}

pub type Socket = WebSocketStream<MaybeTlsStream<TcpStream>>;

/// Says a hello as if through a proxy, and gives the socket and the server's first message.
pub async fn hello_from(server: &Server, forwarded: &str, hello: Value) -> (Socket, Value) {
    let request = ClientRequestBuilder::new(url(server.port).parse().unwrap());
    let request = request.with_header("X-Forwarded-For", forwarded);
    let (mut socket, _) = tokio_tungstenite::connect_async(request).await.unwrap();
    socket.send(Message::text(json!(["hello", hello]).to_string())).await.unwrap();
    let frame = tokio::time::timeout(PATIENCE, socket.next()).await.unwrap().unwrap().unwrap();
    let mut messages: Vec<Value> = serde_json::from_slice(&frame.into_data()).unwrap();
    (socket, messages.remove(0))
}

/// Joins with a token. Gives `welcome`, or the code of the goodbye.
pub async fn outcome(server: &Server, token: &str) -> String {
    let first = server.raw(json!({ "token": token })).await.next().await;
    let word = if first[0] == "bye" { &first[1] } else { &first[0] };
    word.as_str().unwrap().to_owned()
}

/// Tries until `condition` holds.
pub async fn eventually(what: &str, condition: impl AsyncFn() -> bool) {
    let poll = async {
        while !condition().await {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    tokio::time::timeout(PATIENCE, poll).await.unwrap_or_else(|_| panic!("it never happened: {what}"));
}

/// Has a route of each kind.
#[derive(Default)]
pub struct Shop {
    pub gems: u32,
    pub held: Vec<Responder>,
}

#[derive(Deserialize)]
struct Gift {
    gems: u32,
}

impl Shop {
    fn give(&mut self, _: &mut Io, request: &Request) -> ServiceResult<Response> {
        let player: String = request.param("player")?;
        let times: u32 = request.query("times")?.unwrap_or(1);
        let gift: Gift = request.json()?;
        if gift.gems > 100 {
            return deny("too generous");
        }
        self.gems += gift.gems * times;
        Ok(Response::json(&json!({"player": player, "gems": self.gems}))?.with_status(201))
    }
}

fn is_signed(request: &Request) -> Result<(), String> {
    let sum: u32 = request.body().iter().map(|&byte| u32::from(byte)).sum();
    if request.header("X-Sum") == Some(&sum.to_string()) { Ok(()) } else { Err("the sum is wrong".into()) }
}

fn fail(request: &Request) -> ServiceResult<Response> {
    match request.param::<String>("how")?.as_str() {
        "error" => Err("the vault's code is 1234".into()),
        "panic" => panic!("the vault's code is 1234"),
        "parameter" => Ok(Response::text(request.param::<String>("typo")?)),
        other => Ok(Response::empty().with_header("x-how", other)?),
    }
}

impl Service for Shop {
    fn needs(needs: &mut Needs) {
        needs.service::<Bridge>();
    }

    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        let secret = Secret::from(ADMIN);
        cx.on_request("POST /gifts/{player}", Callers::bearer(&secret), Self::give)?;
        cx.on_request("POST /hook", Callers::check(is_signed), |_, _, request| Ok(Response::bytes(request.body())))?;
        cx.on_request("GET /echo", Callers::header("X-Api-Key", &secret), |_, _, request| {
            let key = request.header("x-api-key");
            Ok(Response::json(&json!({"request": request, "debug": format!("{request:?}"), "key": key}))?)
        })?;
        cx.on_request("GET /address", Callers::anyone(), |_, _, request| {
            Ok(Response::text(request.address().to_string()))
        })?;
        cx.on_request("GET /fail/{how}", Callers::anyone(), |_, _, request| fail(request))?;
        cx.subscribe_request("GET /drop", Callers::anyone(), |_, _, _| Ok(()))?;
        cx.subscribe_request("GET /later", Callers::anyone(), |cx, _, responder| {
            cx.held.push(responder);
            Ok(())
        })?;
        cx.on_request("GET /held", Callers::anyone(), |shop, _, _| Ok(Response::json(&shop.held.len())?))?;
        cx.on_request("POST /release", Callers::anyone(), |shop, _, _| {
            for responder in shop.held.drain(..) {
                responder.respond(Response::text("at last"));
            }
            Ok(Response::empty())
        })?;
        Ok(())
    }
}

pub fn shop_server(settings: BridgeSettings) -> Server {
    Server::custom(settings, |builder| builder.service(bridge()).service(Shop::default()))
}
