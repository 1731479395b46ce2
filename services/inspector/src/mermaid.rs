//! The wiring as a Mermaid flowchart.

use std::collections::BTreeSet;

use playkernel::{Kernel, Service};

use crate::Inspector;
use crate::kind::Kind;
use crate::wiring::{Snapshot, Wiring};

/// The wiring as a Mermaid flowchart, for a game's own docs. Publishers are those seen so far, so play first.
///
/// Gives `None`, with a fault, if the kernel has no [`Inspector`].
///
/// ```no_run
/// # use playkernel::prelude::*;
/// # use playkernel_inspector::{Inspector, mermaid};
/// let mut kernel = Kernel::builder().service(Inspector::default()).boot()?;
/// std::fs::write("wiring.mmd", mermaid(&mut kernel).ok_or("there is no inspector")?)?;
/// # Ok::<(), ServiceError>(())
/// ```
pub fn mermaid(kernel: &mut Kernel) -> Option<String> {
    let snapshot = kernel.with::<Inspector, _>(Snapshot::take)?;
    Some(flowchart(&snapshot.arrange()))
}

/// Anything but plain characters becomes an entity, so that no name can be read as syntax.
fn label(name: &str) -> String {
    if name.is_empty() {
        return "\" \"".to_owned();
    }
    let mut text = String::new();
    for character in name.chars() {
        if character.is_alphanumeric() || ". _-".contains(character) {
            text.push(character);
        } else {
            text.push_str(&format!("#{};", u32::from(character)));
        }
    }
    format!("\"{text}\"")
}

pub(crate) fn flowchart(wiring: &Wiring) -> String {
    let node = |service| {
        let at = wiring.services.iter().position(|row| row.site.service == service)?;
        Some(format!("s{at}"))
    };
    let mut lines = vec!["flowchart LR".to_owned()];
    for (at, service) in wiring.services.iter().enumerate() {
        if service.site.service == Inspector::name() {
            continue;
        }
        lines.push(format!("s{at}[{}]", label(service.site.service)));
        for need in service.needs.iter().copied().filter_map(node) {
            lines.push(format!("s{at} -. needs .-> {need}"));
        }
    }
    for (at, name) in wiring.names.iter().enumerate() {
        let from: BTreeSet<_> = name.by.iter().filter_map(|site| node(site.service)).collect();
        let mut to: BTreeSet<_> = name.listeners.iter().filter_map(|listener| node(listener.site.service)).collect();
        if name.is_remote {
            to.extend(wiring.bridges.iter().filter_map(|bridge| node(bridge.service)));
        }
        if from.is_empty() && to.is_empty() {
            continue;
        }
        let label = label(&name.name);
        if name.kind == Kind::Hook {
            lines.push(format!("n{at}{{{{{label}}}}}"));
        } else {
            lines.push(format!("n{at}([{label}])"));
        }
        for publisher in from {
            lines.push(format!("{publisher} --> n{at}"));
        }
        for listener in to {
            lines.push(format!("n{at} --> {listener}"));
        }
    }
    lines.join("\n    ") + "\n"
}
