//! Notes each fault and session of a replay, for the timeline.

use std::collections::BTreeMap;

use playkernel::prelude::*;
use serde::Serialize;

use crate::site::Site;
use crate::watch::FaultContext;

/// The kernel reports few repeats of a fault, so this is many different ones.
const MAX_FAULTS: usize = 1000;
const MAX_VISITS: usize = 100_000;
/// How many sessions the page is sent at once.
const MAX_SHOWN_VISITS: usize = 200;

#[derive(Clone, Serialize)]
pub(super) struct FaultRow {
    /// The tick whose cascades hold it. One that came between two ticks counts with the later.
    tick: u64,
    millis: u64,
    #[serde(flatten)]
    site: Site,
    topic: String,
    message: String,
    count: u64,
    context: FaultContext,
}

/// One session, from its start to its end.
#[derive(Clone, Serialize)]
pub(super) struct Visit {
    session: SessionId,
    player: PlayerId,
    name: Option<String>,
    from: u64,
    /// Both are `None` if it outlasts the recording.
    to: Option<u64>,
    reason: Option<String>,
}

#[derive(Default)]
pub(super) struct Survey {
    /// The tick that is being replayed.
    pub(super) tick: u64,
    faults: Vec<FaultRow>,
    visits: Vec<Visit>,
    /// Where the live sessions are in `visits`.
    live: BTreeMap<SessionId, usize>,
    is_partial: bool,
}

/// What the page is sent of a survey.
#[derive(Serialize)]
pub(super) struct Findings {
    faults: Vec<FaultRow>,
    visits: Vec<Visit>,
    visit_count: usize,
    is_partial: bool,
}

impl Survey {
    /// Every fault, and the first sessions whose player's id or name holds `part`.
    pub(super) fn findings(&self, part: &str) -> Findings {
        let has_part = |visit: &&Visit| {
            visit.player.as_str().contains(part) || visit.name.as_ref().is_some_and(|name| name.contains(part))
        };
        Findings {
            faults: self.faults.clone(),
            visits: self.visits.iter().filter(has_part).take(MAX_SHOWN_VISITS).cloned().collect(),
            visit_count: self.visits.len(),
            is_partial: self.is_partial,
        }
    }

    fn note_fault(&mut self, _: &mut Io, fault: &Fault) {
        if self.faults.len() == MAX_FAULTS {
            self.is_partial = true;
            return;
        }
        self.faults.push(FaultRow {
            // Repeats may be summarised long after the last of them.
            tick: self.tick.min(fault.tick + 1),
            millis: fault.unix_millis,
            site: Site::new(fault.service, fault.location),
            topic: fault.topic.clone(),
            message: fault.message.clone(),
            count: fault.count,
            context: FaultContext::of(fault),
        });
    }

    fn note_start(&mut self, _: &mut Io, start: &SessionStart) {
        if self.visits.len() == MAX_VISITS {
            self.is_partial = true;
            return;
        }
        self.live.insert(start.session, self.visits.len());
        let player = start.player.clone();
        self.visits.push(Visit { session: start.session, player, name: None, from: self.tick, to: None, reason: None });
    }

    fn note_end(&mut self, io: &mut Io, end: &SessionEnd) {
        let Some(index) = self.live.remove(&end.session) else { return };
        let visit = &mut self.visits[index];
        visit.name = io.sessions.name(end.session).map(str::to_owned);
        visit.to = Some(self.tick);
        visit.reason = Some(format!("{:?}", end.reason));
    }

    /// Takes the names of the sessions that the recording ends before.
    pub(super) fn close(cx: &mut Cx<Self>) {
        let (survey, io) = cx.split();
        for (&session, &index) in &survey.live {
            survey.visits[index].name = io.sessions.name(session).map(str::to_owned);
        }
    }
}

impl Service for Survey {
    fn needs(needs: &mut Needs) {
        needs.onlooker().boot_first();
    }

    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.on(Self::note_fault);
        cx.on(Self::note_start);
        cx.on(Self::note_end);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn counts(kernel: &Kernel) -> (usize, usize, bool) {
        let findings = kernel.service::<Survey>().unwrap().findings("");
        (findings.faults.len(), findings.visit_count, findings.is_partial)
    }

    #[test]
    fn a_timeline_is_whole_up_to_its_last_session_and_then_says_that_it_is_not() -> ServiceResult {
        let mut kernel = Kernel::builder().without_signals().service(Survey::default()).boot()?;
        for _ in 0..MAX_VISITS {
            kernel.start_session("red")?;
        }
        assert_eq!(counts(&kernel), (0, MAX_VISITS, false));
        kernel.start_session("red")?;
        assert_eq!(counts(&kernel), (0, MAX_VISITS, true));
        Ok(())
    }

    #[test]
    fn a_timeline_is_whole_up_to_its_last_fault_and_then_says_that_it_is_not() -> ServiceResult {
        let mut kernel = Kernel::builder().without_signals().service(Survey::default()).boot()?;
        kernel.with(|cx: &mut Cx<Survey>| {
            // The kernel would report few repeats, so the first is noted again and again.
            cx.once().on(|survey, io, fault: &Fault| {
                for _ in 1..MAX_FAULTS {
                    survey.note_fault(io, fault);
                }
            });
            cx.report("shop", "one");
        });
        assert_eq!(counts(&kernel), (MAX_FAULTS, 0, false));
        kernel.with(|cx: &mut Cx<Survey>| cx.report("shop", "another"));
        assert_eq!(counts(&kernel), (MAX_FAULTS, 0, true));
        Ok(())
    }
}
