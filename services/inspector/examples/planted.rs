//! A small game with mistakes planted in it, to find with the inspector.

use std::time::Duration;

use playkernel::ext::Infrastructure;
use playkernel::prelude::*;
use playkernel_inspector::Inspector;
use serde::Serialize;

#[derive(Debug, Serialize, Topic)]
#[topic("Combat.Kill")]
struct Kill {
    #[session]
    killer: SessionId,
    taunt: &'static str,
}

#[derive(Debug, Hook)]
#[hook("Loot.MayDrop", shown)]
struct MayDrop(#[session] SessionId, &'static str);

#[derive(Debug, Serialize, Topic)]
#[topic("Loot.Dropped")]
struct Dropped(#[session] SessionId, &'static str);

#[derive(Debug, Serialize, Topic)]
#[topic("Chat.Line")]
struct Line(String);

struct CombatService;
impl Service for CombatService {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.subscribe(|cx, start: &SessionStart| {
            let killer = start.session;
            cx.during(killer).every(Duration::from_millis(500), move |cx, _| {
                cx.publish(&Kill { killer, taunt: "<img src=x onerror=alert(1)>" });
            });
        });
        Ok(())
    }
}

struct QuestService;
impl Service for QuestService {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.on_named("Combat.Kil", |_, _, _| println!("The quest advances."))?;
        Ok(())
    }
}

struct LootService;
impl Service for LootService {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.subscribe(|cx, kill: &Kill| {
            for item in ["coin", "sword"] {
                if let Ok(MayDrop(session, item)) = cx.ask(MayDrop(kill.killer, item)) {
                    cx.post(Dropped(session, item));
                }
            }
        });
        Ok(())
    }
}

struct BagService;
impl Service for BagService {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.guard(|_, drop: &mut MayDrop| {
            if drop.1 == "sword" {
                return deny("the bag has no room for a sword");
            }
            Ok(())
        });
        cx.on(|_, io, dropped: &Dropped| {
            ensure!(io.sessions.player(dropped.0)?.as_str() == "red", "this player has no bag");
            Ok(())
        });
        Ok(())
    }
}

struct AudioService;
impl Service for AudioService {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.on(|_, _, _: &Dropped| std::thread::sleep(Duration::from_millis(12)));
        cx.subscribe(|cx, _: &Kill| {
            cx.on(|_, _, _: &SessionEnd| {});
        });
        Ok(())
    }
}

/// It stands in for a network: lines come through an inlet, and its bridge has marked them to go out again.
struct ChatService;
impl Service for ChatService {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.attach_bridge(|_, _| {});
        cx.mark_remote([Line::NAME])?;
        let lines = cx.inlet("chat", 16, |cx, text: String| cx.post(Line(text)));
        cx.every(Duration::from_secs(1), move |_, _| Ok(lines.send("hello".to_owned())?));
        cx.on(|_, _, _: &Line| -> ServiceResult { deny("this player is muted") });
        Ok(())
    }
}

fn main() -> ServiceResult {
    let port = match std::env::args().nth(1) {
        Some(port) => port.parse()?,
        None => 7360,
    };
    let mut kernel = Kernel::builder()
        .service(CombatService)
        .service(QuestService)
        .service(LootService)
        .service(BagService)
        .service(AudioService)
        .service(ChatService)
        .service(Inspector::on_port(port))
        .boot()?;
    kernel.start_session("red")?;
    kernel.start_session("<b>blue</b>")?;
    if let Some(address) = kernel.service().and_then(Inspector::address) {
        println!("Inspect at http://{address}/");
    }
    kernel.run()?;
    Ok(())
}
