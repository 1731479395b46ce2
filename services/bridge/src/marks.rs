//! Which facts may leave the server, and for whom.

use foldhash::HashMap;
use playkernel::prelude::*;
use playkernel::{Payload, Sessions, name};

use crate::protocol::Format;

/// What a retained fact does to its key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Keep {
    /// It becomes the value that late joiners get.
    Latest(String),
    /// Late joiners get nothing for that key.
    Forget(String),
}

pub(crate) enum Audience {
    /// The members of the scope, or with none everyone.
    Shared(Option<ScopeId>, Option<Keep>),
    /// `None` for a player who is not here.
    Personal(Option<SessionId>),
}

/// Appends a fact's message.
pub(crate) type Encode = fn(Format, &mut Vec<u8>, &Event) -> Result<(), String>;
/// Gives `None` for a payload of another type.
type FindAudience = Box<dyn Fn(&dyn Payload, &Sessions) -> Option<Audience>>;

#[derive(Default)]
pub(crate) struct Marks {
    topics: HashMap<&'static str, (FindAudience, Encode)>,
    pub(crate) patterns: name::Patterns,
}

impl Marks {
    /// Returns false if `T` was marked already.
    pub(crate) fn add<T: Topic>(&mut self, audience: impl Fn(&T, &Sessions) -> Audience + 'static) -> bool {
        let find: FindAudience = Box::new(move |payload, sessions| Some(audience(payload.downcast_ref()?, sessions)));
        // A type's own encoder is quicker than the one that works for any.
        let encode: Encode =
            |format, bytes, event| format.write(bytes, &("fact", T::NAME, event.payload().downcast_ref::<T>()));
        self.topics.insert(T::NAME, (find, encode)).is_none()
    }

    /// Gives `None` for a fact that is not marked.
    pub(crate) fn find(&self, event: &Event, sessions: &Sessions) -> ServiceResult<Option<(Audience, Encode)>> {
        let Some((find, encode)) = self.topics.get(event.topic()) else {
            let encode: Encode = |format, bytes, event| format.write(bytes, &("fact", event.topic(), event.payload()));
            return Ok(self.patterns.matches(event.topic()).then(|| (Audience::Shared(event.scope(), None), encode)));
        };
        let audience =
            find(event.payload(), sessions).ok_or("its name is marked for another type, so it was not sent")?;
        Ok(Some((audience, *encode)))
    }
}
