//! The page. It is compiled in, so that the program runs from any folder.

use playkernel_bridge::Bridge;

const FILES: &[(&str, &str)] = &[
    ("/", include_str!("../web/index.html")),
    ("/camera.js", include_str!("../web/camera.js")),
    ("/chat.js", include_str!("../web/chat.js")),
    ("/controls.js", include_str!("../web/controls.js")),
    ("/dom.js", include_str!("../web/dom.js")),
    ("/doors.js", include_str!("../web/doors.js")),
    ("/draw.js", include_str!("../web/draw.js")),
    ("/effects.js", include_str!("../web/effects.js")),
    ("/hud.js", include_str!("../web/hud.js")),
    ("/lobby.js", include_str!("../web/lobby.js")),
    ("/looks.js", include_str!("../web/looks.js")),
    ("/main.js", include_str!("../web/main.js")),
    ("/movement.js", include_str!("../web/movement.js")),
    ("/paint.js", include_str!("../web/paint.js")),
    ("/scenery.js", include_str!("../web/scenery.js")),
    ("/shots.js", include_str!("../web/shots.js")),
    ("/sprites.js", include_str!("../web/sprites.js")),
    ("/sticks.js", include_str!("../web/sticks.js")),
    ("/style.css", include_str!("../web/style.css")),
    ("/weekly.js", include_str!("../web/weekly.js")),
];

/// Has a bridge serve the page at `/`.
pub fn with_page(mut bridge: Bridge) -> Bridge {
    for (path, text) in FILES {
        bridge = bridge.page(path, *text);
    }
    bridge
}
