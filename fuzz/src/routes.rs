//! Requests to a game's routes, through the bridge's own table. The input is a line, some headers, and then a body.

use std::cell::RefCell;

use playkernel::prelude::*;
use playkernel_bridge::http::{Call, Callers, Request, Response};
use playkernel_bridge::prelude::*;

use crate::masking::Masked;
use crate::{Body, frames};

const SECRET: &str = "the-secret-of-the-route";

#[derive(Default)]
pub struct Shop {
    gems: u64,
    bans: u64,
}

impl Shop {
    fn gift(&mut self, _: &mut Io, request: &Request) -> ServiceResult<Response> {
        let player: String = request.param("player")?;
        let gems: Option<u8> = request.query("gems")?;
        let body: Body = request.json()?;
        self.gems += u64::from(gems.unwrap_or(0));
        Ok(Response::json(&(player, format!("{body:?}")))?)
    }

    fn ban(&mut self, _: &mut Io, request: &Request) -> ServiceResult<Response> {
        self.bans += 1;
        Ok(Response::json(&request.param::<u32>("days")?)?)
    }
}

impl Service for Shop {
    fn needs(needs: &mut Needs) {
        needs.service::<Bridge>();
    }

    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.on_request("POST /gifts/{player}", Callers::anyone(), Self::gift)?;
        cx.on_request("PUT /bans/{days}", Callers::bearer(&SECRET.into()), Self::ban)?;
        cx.on_request("GET /bans/{days}/{*rest}", Callers::header("X-Key", &SECRET.into()), Self::ban)?;
        Ok(())
    }
}

thread_local! {
    static GAME: RefCell<TestKernel> = {
        let builder = Kernel::builder().service(Bridge::default().in_memory()).service(Shop::default());
        RefCell::new(TestKernel::boot(builder).unwrap())
    };
}

pub fn parse(bytes: &[u8]) {
    let frames = frames(bytes);
    let head = String::from_utf8_lossy(frames.first().copied().unwrap_or_default());
    let body = frames.get(1).copied().unwrap_or_default();
    Masked::default().mask_body(&mut body.to_vec());

    let mut lines = head.lines();
    let mut call = Call::new(lines.next().unwrap_or_default()).body(body);
    for (name, value) in lines.filter_map(|line| line.split_once(": ")) {
        call = call.header(name, value);
    }
    GAME.with_borrow_mut(|game| {
        let bans = game.service::<Shop>().unwrap().bans;
        let Ok(response) = game.call(call) else { return };
        assert!(response.status() < 500 && game.take_faults().is_empty(), "bad input was the game's fault");
        assert!(game.service::<Shop>().unwrap().bans == bans || head.contains(SECRET), "a stranger got in");
    });
}

pub fn samples() -> Vec<Vec<u8>> {
    let samples = [
        "POST /gifts/r%C3%A9d?gems=5&token=a+b\nframe\n{\"Bag\":{\"password\":[\"Unit\"]}}".to_owned(),
        format!("PUT /bans/7\nAuthorization: Bearer {SECRET}\nframe\nreason=rude&password=swordfish"),
        format!("GET /bans/7/red/blue\nX-Key: {SECRET}"),
    ];
    samples.map(String::into_bytes).into()
}
