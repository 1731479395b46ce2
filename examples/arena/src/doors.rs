//! Tells every page where this server is, and whether it takes players.
//!
//! The page makes the move itself, in `web/doors.js`. `EndReason::Moved` would move its socket but not its address, so a
//! reload would go back to a server that may have gone. When matchmaking moves the socket, the page follows it.

use std::time::Duration;

use playkernel::Draining;
use playkernel::prelude::*;
use playkernel_bridge::Bridge;

use crate::facts::{Door, Line};

#[derive(Default)]
pub struct DoorService {
    is_draining: bool,
}

impl Service for DoorService {
    fn needs(needs: &mut Needs) {
        needs.service::<Bridge>();
    }

    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        let address = cx.with(|cx: &mut Cx<Bridge>| cx.address())?;
        let port = address.ok_or("the bridge is not listening")?.port();
        cx.every(Duration::from_secs(1), move |cx, _| {
            let door = Door { port, players: cx.sessions().len(), is_open: !cx.is_draining };
            cx.publish_remote(&door);
        });
        cx.on(move |doors, io, _: &Draining| {
            doors.is_draining = true;
            io.out.post_remote(Line { speaker: None, text: format!("The server on port {port} is closing") });
        });
        Ok(())
    }
}
