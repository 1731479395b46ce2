//! A service that holds the replays, and advances them a slice at a time, so that the page is answered meanwhile.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};

use playkernel::KernelBuilder;
use playkernel::prelude::*;
use playkernel::replay::{Replay, ReplayError};
use prometheus::Registry;
use serde::Serialize;

use super::survey::{Findings, Survey};
use crate::http::{self, Target};
use crate::watch::Filter;
use crate::{Inspector, InspectorSettings};

type Game = Box<dyn Fn() -> ServiceResult<KernelBuilder>>;

/// The ticks whose cascades are asked for, both included.
#[derive(Clone, Copy, Serialize)]
pub(crate) struct Span {
    pub(crate) from: u64,
    pub(crate) to: u64,
}

pub(crate) struct Viewer {
    pub(super) address: SocketAddr,
    path: PathBuf,
    game: Game,
    /// The replay that goes through the whole recording.
    survey: Replay,
    is_surveyed: bool,
    began_millis: u64,
    /// The replay that the page's views show.
    pub(crate) cursor: Replay,
    span: Option<Span>,
    /// It waits here until the cursor has come to the span.
    filter: Option<Filter>,
    is_seeking: bool,
    is_job_queued: bool,
    /// Why the recording could not be read to its end.
    damage: Option<String>,
}

/// Where the replays have got to.
#[derive(Serialize)]
pub(crate) struct Status {
    file: String,
    ticks: u64,
    is_surveyed: bool,
    at: u64,
    span: Option<Span>,
    is_seeking: bool,
}

#[derive(Serialize)]
struct Timeline {
    began_millis: u64,
    ended_millis: u64,
    summary: String,
    astray: Option<(u64, String)>,
    damage: Option<String>,
    #[serde(flatten)]
    findings: Option<Findings>,
}

impl Viewer {
    pub(super) fn new(path: &Path, port: u16, game: Game) -> ServiceResult<Self> {
        // The game's settings may have a section for its inspector, which only an `Inspector` declares.
        let survey = game()?.service(Survey::default()).service(Inspector::unserved(false)).replay(path)?;
        let cursor = game()?.service(Inspector::unserved(true)).replay(path)?;
        Ok(Self {
            address: (Ipv4Addr::LOCALHOST, port).into(),
            path: path.to_owned(),
            game,
            began_millis: survey.utc_now().unix_millis(),
            survey,
            is_surveyed: false,
            cursor,
            span: None,
            filter: None,
            is_seeking: false,
            is_job_queued: false,
            damage: None,
        })
    }

    pub(crate) fn status(&self) -> Status {
        Status {
            file: self.path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            ticks: self.survey.ticks(),
            is_surveyed: self.is_surveyed,
            at: self.cursor.ticks(),
            span: self.span,
            is_seeking: self.is_seeking,
        }
    }

    /// With the sessions whose player's id or name holds `part`.
    pub(crate) fn timeline(&self, part: &str) -> impl Serialize + Send + use<> {
        let summary = self.survey.summary();
        Timeline {
            began_millis: self.began_millis,
            ended_millis: self.survey.utc_now().unix_millis(),
            summary: summary.to_string(),
            astray: summary.astray.map(|astray| (astray.tick, astray.to_string())),
            damage: self.damage.clone(),
            findings: self.survey.service::<Survey>().map(|survey| survey.findings(part)),
        }
    }

    /// Takes the cursor to the end of `span`, and captures the cascades within it.
    pub(crate) fn seek(cx: &mut Cx<Self>, span: Span, filter: Filter) -> ServiceResult {
        // Services hold state that cannot be wound back, so going back is a new replay from the boot.
        if cx.cursor.ticks() >= span.from.max(1) {
            cx.cursor = (cx.game)()?.service(Inspector::unserved(true)).replay(&cx.path)?;
        }
        if let Some(inspector) = cx.cursor.service::<Inspector>() {
            inspector.watch().borrow_mut().capture.reset();
        }
        cx.span = Some(span);
        cx.filter = Some(filter);
        cx.is_seeking = true;
        queue_job(cx);
        Ok(())
    }

    fn advance_cursor(&mut self) {
        let Some(span) = self.span else { return };
        let tick = self.cursor.ticks() + 1;
        if let Some(filter) = self.filter.take_if(|_| tick >= span.from) {
            self.cursor.with(|cx| Inspector::begin_capture(cx, filter));
        }
        if let Some(inspector) = self.cursor.service::<Inspector>() {
            inspector.watch().borrow_mut().set_moment(tick, self.cursor.utc_now().unix_millis());
        }
        let outcome = if tick > span.to { Ok(false) } else { self.cursor.run_to(tick) };
        self.is_seeking = self.goes_on(outcome) && tick < span.to;
    }

    fn advance_survey(&mut self) {
        let tick = self.survey.ticks() + 1;
        self.survey.with(|cx: &mut Cx<Survey>| cx.tick = tick);
        let outcome = self.survey.run_to(tick);
        if !self.goes_on(outcome) {
            self.is_surveyed = true;
            self.survey.with(Survey::close);
        }
    }

    fn goes_on(&mut self, outcome: Result<bool, ReplayError>) -> bool {
        match outcome {
            Ok(goes_on) => goes_on,
            Err(error) => {
                self.damage = Some(error.to_string());
                false
            }
        }
    }
}

fn queue_job(cx: &mut Cx<Viewer>) {
    if !std::mem::replace(&mut cx.is_job_queued, true) {
        cx.long_job(Urgency::Normal, advance);
    }
}

fn advance(cx: &mut Cx<Viewer>) -> ServiceResult<Progress> {
    while cx.has_time() {
        if cx.is_seeking {
            cx.advance_cursor();
        } else if !cx.is_surveyed {
            cx.advance_survey();
        } else {
            cx.is_job_queued = false;
            return Ok(Progress::Done);
        }
    }
    Ok(Progress::More)
}

impl Service for Viewer {
    fn needs(needs: &mut Needs) {
        needs.settings::<InspectorSettings>();
    }

    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        let address = cx.address;
        cx.address = http::serve(cx, address, Target::Recording, Registry::new())?;
        queue_job(cx);
        Ok(())
    }
}
