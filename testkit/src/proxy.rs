//! A relay to a port on loopback, to cut one client off from a server.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

#[derive(Clone, Copy, Default, PartialEq)]
enum Link {
    #[default]
    Up,
    Refusing,
    Silent,
    /// Up until a request holds this text. That request goes through, but its answer does not.
    LosingAnswerTo(&'static [u8]),
}

#[derive(Default)]
struct State {
    link: Link,
    sockets: Vec<TcpStream>,
}

pub struct Proxy {
    pub port: u16,
    state: Arc<Mutex<State>>,
}

impl Proxy {
    pub fn to(server_port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self { port: listener.local_addr().unwrap().port(), state: Arc::default() };
        let state = proxy.state.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let mut locked = state.lock().unwrap();
                let server = (locked.link != Link::Refusing).then(|| TcpStream::connect(("127.0.0.1", server_port)));
                let Some(Ok(server)) = server else { continue };
                for (from, to) in [(&client, &server), (&server, &client)] {
                    let (from, to, state) = (from.try_clone().unwrap(), to.try_clone().unwrap(), state.clone());
                    thread::spawn(move || relay(from, to, &state));
                }
                locked.sockets.extend([client, server]);
            }
        });
        proxy
    }

    /// Closes every connection, and refuses new ones.
    pub fn cut(&self) {
        self.set(Link::Refusing, true);
    }

    /// Swallows everything, as a broken network does.
    pub fn silence(&self) {
        self.set(Link::Silent, false);
    }

    /// Lets the next request that holds `text` through, and goes silent before its answer.
    pub fn lose_answer_to(&self, text: &'static str) {
        self.set(Link::LosingAnswerTo(text.as_bytes()), false);
    }

    /// Works again. The old connections have lost bytes, so they are closed.
    pub fn restore(&self) {
        self.set(Link::Up, true);
    }

    fn set(&self, link: Link, close: bool) {
        let mut state = self.state.lock().unwrap();
        state.link = link;
        if close {
            state.sockets.drain(..).for_each(|socket| _ = socket.shutdown(Shutdown::Both));
        }
    }
}

fn relay(mut from: TcpStream, mut to: TcpStream, state: &Mutex<State>) {
    _ = to.set_nodelay(true);
    let mut buffer = vec![0; 1 << 16];
    while let Ok(count @ 1..) = from.read(&mut buffer) {
        let (bytes, mut state) = (&buffer[..count], state.lock().unwrap());
        match state.link {
            Link::Refusing | Link::Silent => continue,
            Link::LosingAnswerTo(text) if bytes.windows(text.len()).any(|part| part == text) => {
                state.link = Link::Silent
            }
            Link::Up | Link::LosingAnswerTo(_) => {}
        }
        drop(state);
        if to.write_all(bytes).is_err() {
            break;
        }
    }
    if state.lock().unwrap().link != Link::Silent {
        _ = to.shutdown(Shutdown::Both);
    }
}
