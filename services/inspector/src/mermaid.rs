//! The wiring as a Mermaid flowchart.

use std::collections::BTreeSet;

use playkernel::Kernel;

use crate::Inspector;
use crate::watch::Kind;
use crate::wiring::{Snapshot, Wiring};

/// The wiring as a Mermaid flowchart, for a game's own docs. Publishers are those seen so far, so play first.
///
/// Gives `None`, with a fault, if the kernel has no [`Inspector`].
pub fn mermaid(kernel: &mut Kernel) -> Option<String> {
    kernel.with::<Inspector, _>(Snapshot::take).map(|snapshot| flowchart(&snapshot.arrange()))
}

/// Anything but plain characters becomes an entity, so that no name can be read as syntax.
fn label(name: &str) -> String {
    let escape =
        |it: char| if it.is_alphanumeric() || ". _-".contains(it) { it.into() } else { format!("#{};", u32::from(it)) };
    format!("\"{}\"", if name.is_empty() { " ".into() } else { name.chars().map(escape).collect::<String>() })
}

pub(crate) fn flowchart(wiring: &Wiring) -> String {
    let node = |service| wiring.services.iter().position(|it| it.site.service == service).map(|at| format!("s{at}"));
    let mut lines = vec!["flowchart LR".to_owned()];
    for (at, service) in wiring
        .services
        .iter()
        .enumerate()
        .filter(|(_, it)| it.site.service != <Inspector as playkernel::Service>::name())
    {
        lines.push(format!("s{at}[{}]", label(service.site.service)));
        lines.extend(service.needs.iter().copied().filter_map(node).map(|need| format!("s{at} -. needs .-> {need}")));
    }
    for (at, name) in wiring.names.iter().enumerate() {
        let from: BTreeSet<_> = name.by.iter().filter_map(|site| node(site.service)).collect();
        let to: BTreeSet<_> = name.listeners.iter().filter_map(|listener| node(listener.site.service)).collect();
        if from.is_empty() && to.is_empty() {
            continue;
        }
        let (open, close) = if name.kind == Kind::Hook { ("{{", "}}") } else { ("([", "])") };
        lines.push(format!("n{at}{open}{}{close}", label(&name.name)));
        lines.extend(from.iter().map(|from| format!("{from} --> n{at}")));
        lines.extend(to.iter().map(|to| format!("n{at} --> {to}")));
    }
    lines.join("\n    ") + "\n"
}
