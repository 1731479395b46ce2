//! The cluster's other ways in: by name, and questions. Both servers take turns on one thread.

use std::time::Duration;

use playkernel::prelude::*;
use playkernel_cluster::prelude::*;
use playkernel_testkit::Nats;
use serde::{Deserialize, Serialize};

use super::{Timed, sweeps};
use crate::{Trial, timed};

#[derive(Debug, Serialize, Deserialize)]
struct Double(u64);
impl Question for Double {
    const NAME: &'static str = "Math.Double";
    type Answer = u64;
}

struct Count(usize);
impl Service for Count {
    fn needs(needs: &mut Needs) {
        needs.service::<Cluster>();
    }

    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.on_named("Room.*", |count, io, _| count.0 += usize::from(io.origin().is_some()))?;
        cx.on(|_, _, asked: &Asked<Double>| Ok(asked.responder.answer(&(asked.question.0 * 2))?));
        Ok(())
    }
}

fn at_once(size: usize, send: fn(&mut Cx<Count>, u64)) -> Timed {
    let broker = Nats::start();
    let mut servers = [(); 2].map(|()| {
        let settings = crate::cluster::settings(broker.port);
        let cluster = Cluster::default().share_named("Room.*").answers::<Double>();
        Kernel::builder().section(settings).service(cluster).service(Count(0)).boot().unwrap()
    });
    let time = timed(|| {
        servers[0].with(|cx| {
            for number in 0..size as u64 {
                send(cx, number);
            }
        });
        while servers.iter().map(|server| server.service::<Count>().unwrap().0).sum::<usize>() < size {
            for server in &mut servers {
                assert_eq!(server.fault_count(), 0);
                server.catch_up(Duration::ZERO);
            }
            std::thread::yield_now();
        }
    });
    (time, size)
}

fn share_by_name(cx: &mut Cx<Count>, number: u64) {
    cx.publish_remote_named(&format!("Room.{number}"), &("hello", number));
}

fn ask(cx: &mut Cx<Count>, number: u64) {
    cx.ask_server(Whom::Any, &Double(number), Duration::from_secs(30), move |cx, answer| {
        assert_eq!(answer, Ok(number * 2));
        cx.0 += 1;
    });
}

pub fn trials() -> Vec<Trial> {
    sweeps! {
        "cluster: so many facts by name at once" [10, 10_000, 100_000] |size| at_once(size, share_by_name);
        "cluster: so many questions at once" [1, 5_000, 50_000] |size| at_once(size, ask);
    }
}
