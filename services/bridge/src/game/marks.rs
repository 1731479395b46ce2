//! Which facts may leave the server, and for whom.

use foldhash::HashMap;
use playkernel::{Event, Io, NameError, Payload, ScopeId, ServiceResult, SessionId, Sessions, Topic, name};

use super::privacy::Privacy;
use crate::encoding::Format;

/// What a retained fact does to its key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Keep {
    /// It becomes the value that late joiners get.
    Latest(String),
    /// Late joiners get nothing for that key.
    Forget(String),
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
    /// By name, or by the stem of a family.
    patterns: HashMap<String, Privacy>,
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
        privacy.check_type::<T>()?;
        self.add(move |fact: &T, _| {
            privacy.check(fact, fact.session_key().is_some(), fact.scope())?;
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

    /// Notes that a listener sends `T`, so that no other mark does. The kernel is not told, since it is posted locally.
    pub(crate) fn add_relayed<T: Topic>(&mut self) -> Result<(), String> {
        self.add(|_: &T, _| Ok(Audience::Nobody))?;
        self.names.pop();
        Ok(())
    }

    pub(crate) fn add_pattern(&mut self, pattern: &str, privacy: Privacy) -> Result<(), NameError> {
        self.patterns.insert(name::stem(pattern)?.to_owned(), privacy);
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
        let mut narrowest_first = name::families(event.topic()).chain([event.topic()]).rev();
        if let Some(privacy) = narrowest_first.find_map(|stem| self.patterns.get(stem)) {
            privacy.check(event.payload(), io.session_of(event).is_some(), event.scope())?;
            return Ok((Audience::Shared { scope: event.scope(), keep: None }, encode));
        }
        Ok((Audience::Nobody, encode))
    }
}
