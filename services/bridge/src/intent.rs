//! What clients may ask for.

use std::any::Any;
use std::fmt::Debug;

use playkernel::ext::Owner;
use playkernel::{Cx, Denied, Hook, SessionId, Topic};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::finite::Finite;
use crate::{Bridge, Format};

/// Something that a client may send, once the bridge lists it with [`Bridge::intent`].
pub trait Command: Debug + Serialize + DeserializeOwned + Send + 'static {
    /// The topic of its [`Intent`], and the name of its [`MayIntend`] hook.
    const NAME: &'static str;
    /// The largest frame that may carry it.
    const MAX_BYTES: usize = 1024;
    /// How often one client may send it, with bursts of two seconds' worth.
    const PER_SECOND: u32 = 60;

    /// Checks what its type cannot, such as a range. The client is told the reason. Every float is finite by now.
    fn validate(&self) -> Result<(), &'static str> {
        Ok(())
    }
}

/// A command that is answered, with [`Intents::on_query`](crate::Intents::on_query).
pub trait Query: Command {
    /// The answer.
    type Reply: Serialize + DeserializeOwned;
}

/// A client's command that has passed every check. Only the bridge can make one.
#[derive(Debug, Serialize)]
pub struct Intent<T> {
    /// Who sent it.
    pub session: SessionId,
    /// What they sent.
    pub body: T,
    pub(crate) id: u64,
}

impl<T: Command> Topic for Intent<T> {
    const NAME: &'static str = T::NAME;

    fn session_key(&self) -> Option<Owner> {
        Some(self.session.owner())
    }
}

/// May this command run? Guards may change the body, but not who sent it.
#[derive(Debug)]
pub struct MayIntend<T> {
    session: SessionId,
    /// What was sent.
    pub body: T,
}

impl<T> MayIntend<T> {
    /// Who sent it.
    pub fn session(&self) -> SessionId {
        self.session
    }
}

impl<T: Command> Hook for MayIntend<T> {
    const NAME: &'static str = T::NAME;

    fn shown(&self) -> Option<&dyn Debug> {
        Some(&self.body)
    }

    fn session_key(&self) -> Option<Owner> {
        Some(self.session.owner())
    }
}

pub(crate) type AnyBody = Box<dyn Any + Send>;
pub(crate) type Run = fn(&mut Cx<Bridge>, SessionId, u64, AnyBody) -> Result<(), Denied>;
type Decode = fn(Format, &[u8]) -> Result<AnyBody, String>;

/// A command on the whitelist, with its type erased.
pub(crate) struct Listed {
    pub(crate) name: &'static str,
    pub(crate) max_bytes: usize,
    pub(crate) per_second: u32,
    pub(crate) decode: Decode,
    pub(crate) run: Run,
}

pub(crate) fn decode<T: Command>(format: Format, frame: &[u8]) -> Result<T, String> {
    let body: T = format.read_body(frame)?;
    body.serialize(Finite).map_err(|error| error.to_string())?;
    body.validate()?;
    Ok(body)
}

pub(crate) fn carry_out<S: 'static, T: Command>(
    cx: &mut Cx<S>,
    session: SessionId,
    id: u64,
    body: T,
) -> Result<(), Denied> {
    let body = cx.ask(MayIntend { session, body })?.body;
    cx.publish(&Intent { session, body, id });
    Ok(())
}

impl Listed {
    pub(crate) fn of<T: Command>() -> Self {
        let decode: Decode = |format, frame| Ok(Box::new(decode::<T>(format, frame)?));
        let run: Run = |cx, session, id, body| {
            carry_out(cx, session, id, *body.downcast::<T>().expect("a command is run as it was decoded"))
        };
        Self { name: T::NAME, max_bytes: T::MAX_BYTES, per_second: T::PER_SECOND, decode, run }
    }
}
