//! How clients' arrivals are recorded and read back. A token or a guest's secret never gets this far.

use std::cell::RefCell;

use playkernel::ext::OwnerMap;
use playkernel::replay::{Reader, Writer};
use playkernel::{Cx, ServiceResult, SessionId};

use crate::endpoint::{Arrival, CheckedIntent, ConnectionId, JoinRequest, Listing, RefusedIntent, Whitelist};
use crate::protocol::{RATE_LIMITED, Refusal};

/// Each arrival begins with one of these.
const JOIN: usize = 0;
const REFUSED: usize = 1;
const PRESENCE: usize = 2;
const ROUND_TRIP: usize = 3;
const FEED: usize = 4;
const LEFT: usize = 5;
/// An intent's is this plus its index in the whitelist.
const FIRST_INTENT: usize = 6;

/// The codes with which the endpoint refuses an intent.
const CODES: [&str; 4] = ["unknown", "too_large", RATE_LIMITED, "invalid"];

/// Makes arrivals recordable.
pub(crate) fn declare<S: 'static>(cx: &mut Cx<S>, whitelist: &Whitelist) -> ServiceResult {
    let names = || whitelist.listings().iter().map(|listing| listing.name.to_owned()).collect();
    let names: Vec<String> = cx.recorded("intents", names)?;
    // By name, since changed code may list them in another order.
    let find = |name: String| match whitelist.index_of(name.as_bytes()) {
        Some(index) => Ok((index, whitelist.listings()[index].clone())),
        None => Err(name),
    };
    let commands: Vec<_> = names.into_iter().map(find).collect();
    let written = LastIds::default();
    let read = LastIds::default();
    cx.recordable_with(
        move |arrival, writer| write_arrival(arrival, &written, writer),
        move |reader| read_arrival(&commands, &read, reader),
    );
    Ok(())
}

/// The id of each session's last intent. Only the step from that is recorded, and it is nearly always 1.
#[derive(Default)]
struct LastIds(RefCell<OwnerMap<u64>>);

impl LastIds {
    fn get(&self, session: SessionId) -> u64 {
        self.0.borrow().get(session.owner()).copied().unwrap_or(0)
    }

    fn set(&self, session: SessionId, id: u64) {
        self.0.borrow_mut().insert(session.owner(), id);
    }
}

fn write_arrival(arrival: &Arrival, ids: &LastIds, writer: &mut Writer<'_>) -> ServiceResult {
    let mut begin = |kind: usize, session: SessionId| {
        writer.put(&kind)?;
        writer.put_session(session);
        ServiceResult::Ok(())
    };
    match arrival {
        Arrival::Intent(CheckedIntent { session, id, command, body }) => {
            begin(FIRST_INTENT + command, *session)?;
            writer.put(&id.wrapping_sub(ids.get(*session)))?;
            ids.set(*session, *id);
            writer.put_masked(&**body)
        }
        Arrival::Refused(refused) => {
            begin(REFUSED, refused.session)?;
            writer.put(&(refused.id, &refused.name, refused.refusal.code, &refused.refusal.reason))
        }
        Arrival::Presence { session, is_away } => {
            begin(PRESENCE, *session)?;
            writer.put(is_away)
        }
        Arrival::RoundTrip { session, time } => {
            begin(ROUND_TRIP, *session)?;
            writer.put(time)
        }
        Arrival::Feed { session, epoch, event } => {
            begin(FEED, *session)?;
            writer.put(&(epoch, event))
        }
        Arrival::Left { session, reason } => {
            begin(LEFT, *session)?;
            writer.put(reason)
        }
        Arrival::Join(request) => {
            writer.put(&JOIN)?;
            writer.put(&(&request.player, request.format, request.wants_feed, request.applicant))?;
            writer.put_masked(&request.credentials)
        }
    }
}

/// For each recorded command, its index and listing now, or its name if it is no longer listed.
type Commands = [Result<(usize, Listing), String>];

fn read_arrival(commands: &Commands, ids: &LastIds, reader: &mut Reader<'_>) -> ServiceResult<Arrival> {
    let kind: usize = reader.take()?;
    if kind == JOIN {
        let (player, format, wants_feed, applicant) = reader.take()?;
        let credentials = reader.take()?;
        let connection = ConnectionId::default();
        let request = JoinRequest { connection, player, format, credentials, wants_feed, applicant };
        return Ok(Arrival::Join(Box::new(request)));
    }
    let session = reader.take_session()?;
    Ok(match kind {
        REFUSED => {
            let (id, name, code, reason): (_, _, String, String) = reader.take()?;
            let code = CODES.into_iter().find(|&known| known == code).ok_or("a refusal has an unknown code")?;
            Arrival::Refused(Box::new(RefusedIntent { session, id, name, refusal: Refusal::new(code, reason) }))
        }
        PRESENCE => Arrival::Presence { session, is_away: reader.take()? },
        ROUND_TRIP => Arrival::RoundTrip { session, time: reader.take()? },
        FEED => {
            let (epoch, event) = reader.take()?;
            Arrival::Feed { session, epoch, event }
        }
        LEFT => Arrival::Left { session, reason: reader.take()? },
        _ => {
            let id = ids.get(session).wrapping_add(reader.take()?);
            ids.set(session, id);
            let found = commands.get(kind - FIRST_INTENT).ok_or("an intent has an unknown number")?;
            let (command, listing) =
                found.as_ref().map_err(|name| format!("`{name}` is no longer on the whitelist"))?;
            let body = (listing.read_recorded)(reader).map_err(|error| format!("`{}`: {error}", listing.name))?;
            Arrival::Intent(CheckedIntent { session, id, command: *command, body })
        }
    })
}
