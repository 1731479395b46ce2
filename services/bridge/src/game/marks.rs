//! Which facts may leave the server, and for whom.

use foldhash::HashMap;
use playkernel::{Event, Io, NameError, Payload, ScopeId, ServiceResult, SessionId, Sessions, Topic, name};
use serde::Serialize;

use crate::encoding::Format;
use crate::walk::{Search, Stop, Walk, Walked};

const ABOUT_ONE_SESSION: &str = "it is about one session, so it was not sent to others; mark it with `forward_to`, or if \
                                 all may see it with `forward_public` or `retain_public`";

/// What a retained fact does to its key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Keep {
    /// It becomes the value that late joiners get.
    Latest(String),
    /// Late joiners get nothing for that key.
    Forget(String),
}

/// What to do with a shared fact that looks private.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Privacy {
    Refuse,
    /// The game has said that all may see it.
    Public,
}

pub(super) enum Audience {
    /// The members of the scope, or with none everyone.
    Shared {
        scope: Option<ScopeId>,
        keep: Option<Keep>,
    },
    Session(SessionId),
    Nobody,
}

/// Appends a fact's message.
pub(super) type Encode = fn(Format, &mut Vec<u8>, &Event) -> Result<(), String>;
type FindAudience = Box<dyn Fn(&dyn Payload, &Sessions) -> Result<Audience, &'static str>>;

struct Mark {
    find_audience: FindAudience,
    encode: Encode,
}

#[derive(Default)]
pub(crate) struct Marks {
    topics: HashMap<&'static str, Mark>,
    patterns: name::Patterns,
    /// Every marked name and family, in the order marked.
    names: Vec<String>,
}

impl Marks {
    /// Marks `T` for its scope, or for everyone.
    pub(crate) fn add_shared<T: Topic>(
        &mut self,
        keep: Option<fn(&T) -> Keep>,
        privacy: Privacy,
    ) -> Result<(), String> {
        self.add(move |fact: &T, _| {
            if privacy == Privacy::Refuse {
                check_is_public(fact, fact.session_key().is_some(), fact.scope())?;
            }
            Ok(Audience::Shared { scope: fact.scope(), keep: keep.map(|keep| keep(fact)) })
        })
    }

    /// Marks `T` for one session, if `recipient` finds one.
    pub(crate) fn add_personal<T: Topic>(
        &mut self,
        recipient: impl Fn(&T, &Sessions) -> Option<SessionId> + 'static,
    ) -> Result<(), String> {
        self.add(move |fact, sessions| Ok(recipient(fact, sessions).map_or(Audience::Nobody, Audience::Session)))
    }

    pub(crate) fn add_pattern(&mut self, pattern: &str) -> Result<(), NameError> {
        self.patterns.insert(pattern)?;
        self.names.push(pattern.to_owned());
        Ok(())
    }

    pub(crate) fn names(&self) -> &[String] {
        &self.names
    }

    fn add<T: Topic>(
        &mut self,
        audience: impl Fn(&T, &Sessions) -> Result<Audience, &'static str> + 'static,
    ) -> Result<(), String> {
        if self.topics.contains_key(T::NAME) {
            return Err(format!("`{}` is marked twice; keep the mark for its real audience", T::NAME));
        }
        let find_audience: FindAudience = Box::new(move |payload, sessions| {
            let fact = payload.downcast_ref().ok_or("its name is marked for another type, so it was not sent")?;
            audience(fact, sessions)
        });
        // A type's own encoder is quicker than the one that works for any.
        let encode: Encode =
            |format, bytes, event| format.write(bytes, &("fact", T::NAME, event.payload().downcast_ref::<T>()));
        self.topics.insert(T::NAME, Mark { find_audience, encode });
        self.names.push(T::NAME.to_owned());
        Ok(())
    }

    /// Who gets a fact, and how to encode it.
    #[inline]
    pub(super) fn find(&self, event: &Event, io: &mut Io) -> ServiceResult<(Audience, Encode)> {
        if let Some(mark) = self.topics.get(event.topic()) {
            return Ok(((mark.find_audience)(event.payload(), io.sessions)?, mark.encode));
        }
        let encode: Encode = |format, bytes, event| format.write(bytes, &("fact", event.topic(), event.payload()));
        if self.patterns.matches(event.topic()) {
            check_is_public(event.payload(), io.session_of(event).is_some(), event.scope())?;
            return Ok((Audience::Shared { scope: event.scope(), keep: None }, encode));
        }
        Ok((Audience::Nobody, encode))
    }
}

fn check_is_public<T: Serialize + ?Sized>(
    fact: &T,
    names_session: bool,
    scope: Option<ScopeId>,
) -> Result<(), &'static str> {
    if names_session {
        return Err(ABOUT_ONE_SESSION);
    }
    if scope.is_none() && fact.serialize(Walk(ScopeField)) == Err(Stop::Found) {
        return Err(
            "it has a `ScopeId` that is not its scope, so it was not sent to everyone; put `#[scope]` on that \
                    field, or if all may see it mark it with `forward_public` or `retain_public`",
        );
    }
    Ok(())
}

/// Finds a `ScopeId` in a field, at any depth. It does not look in lists: a list of scopes is no audience.
#[derive(Clone, Copy)]
struct ScopeField;

impl Search for ScopeField {
    const ENTERS_LISTS: bool = false;

    #[inline]
    fn visit<T: Serialize + ?Sized>(self, value: &T) -> Walked {
        match value.serialize(Walk(self)) {
            Err(Stop::Found) => Err(Stop::Found),
            _ => Ok(()),
        }
    }

    #[inline]
    fn visit_newtype<T: Serialize + ?Sized>(self, name: &str, value: &T) -> Walked {
        if name == "ScopeId" { Err(Stop::Found) } else { self.visit(value) }
    }
}
