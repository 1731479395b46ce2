//! How the values that come from outside are written to a recording, and read back.

use std::any::{Any, TypeId};
use std::rc::Rc;

use foldhash::HashMap;
use playkernel_bus::{Owner, catch};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::masking::mask;
use crate::{ServiceResult, SessionId};

/// Writes one item of an inlet, or one output of a task, for [`recordable_with`](crate::Cx::recordable_with).
pub struct Writer<'a> {
    bytes: &'a mut Vec<u8>,
    /// The names of the secrets that were left out.
    pub(super) masked: Vec<String>,
}

impl<'a> Writer<'a> {
    pub(super) fn new(bytes: &'a mut Vec<u8>) -> Self {
        Self { bytes, masked: Vec::new() }
    }

    /// Writes a value exactly as it is. [`Reader::take`] reads it back.
    ///
    /// # Errors
    ///
    /// Its `Serialize` failed.
    #[inline]
    pub fn put(&mut self, value: &(impl Serialize + ?Sized)) -> ServiceResult {
        Ok(rmp_serde::encode::write_named(self.bytes, value)?)
    }

    /// Writes a value with `*` in place of each secret: the text of a field with a name such as `password`, a URL's
    /// password, a token, or the text of a [`Secret`](crate::settings::Secret).
    ///
    /// # Errors
    ///
    /// Its `Serialize` failed.
    pub fn put_masked(&mut self, value: &(impl Serialize + ?Sized)) -> ServiceResult {
        let start = self.bytes.len();
        self.put(value)?;
        mask(&mut self.bytes[start..], &mut self.masked);
        Ok(())
    }

    /// Writes a session's id in a byte or two. [`Reader::take_session`] finds the same player's session again, even if
    /// changed code has given it another id.
    #[inline]
    pub fn put_session(&mut self, session: SessionId) {
        // A `Vec` takes any write.
        _ = rmp::encode::write_uint(self.bytes, session.owner().number());
    }

    /// Says that a secret with this name was left out. A replay lists it among its gaps.
    pub fn note_masked(&mut self, name: &str) {
        self.masked.push(name.to_owned());
    }
}

/// Reads back what a [`Writer`] wrote, in the same order.
pub struct Reader<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) sessions: &'a SessionIds,
}

impl Reader<'_> {
    /// Reads the next value.
    ///
    /// # Errors
    ///
    /// It is not a `T`, as when the type has changed since the recording.
    #[inline]
    pub fn take<T: DeserializeOwned>(&mut self) -> ServiceResult<T> {
        Ok(rmp_serde::from_read(&mut self.bytes)?)
    }

    /// Reads what [`Writer::put_session`] wrote.
    ///
    /// # Errors
    ///
    /// Something else is next.
    #[inline]
    pub fn take_session(&mut self) -> ServiceResult<SessionId> {
        let number = rmp::decode::read_int(&mut self.bytes)?;
        Ok(self.sessions.find(number))
    }
}

/// Turns the number of a recorded session into the id that it has in the replay.
pub(super) struct SessionIds {
    /// A key that is no session's, with the tag that all of them have.
    key: Owner,
    /// Only those that differ.
    moved: HashMap<u64, SessionId>,
    /// The highest slot of the others. Tables are indexed by slot, so a damaged number must not pass for a key.
    last_slot: usize,
}

impl SessionIds {
    pub(super) fn new(key: Owner) -> Self {
        // The key comes from the file, so only its tag is trusted. No key is ever given the first slot.
        Self { key: key.with_number(0), moved: HashMap::default(), last_slot: 0 }
    }

    /// `session` is `None` if the replay never started it.
    pub(super) fn set(&mut self, number: u64, session: Option<SessionId>) {
        let session = session.unwrap_or(SessionId::new(self.key));
        if session.owner().number() == number {
            self.last_slot = self.last_slot.max(session.owner().slot());
        } else {
            self.moved.insert(number, session);
        }
    }

    fn find(&self, number: u64) -> SessionId {
        if let Some(&session) = self.moved.get(&number) {
            return session;
        }
        let key = self.key.with_number(number);
        SessionId::new(if key.slot() <= self.last_slot { key } else { self.key })
    }
}

type Write = Box<dyn Fn(&dyn Any, &mut Writer<'_>) -> ServiceResult>;
type Read = Box<dyn Fn(&mut Reader<'_>) -> ServiceResult<Box<dyn Any + Send>>>;

/// How one type is written and read. Both run the game's code, so a panic is an error.
pub(super) struct Codec {
    write: Write,
    read: Read,
}

impl Codec {
    pub(super) fn write(&self, value: &dyn Any, writer: &mut Writer<'_>) -> Result<(), String> {
        catch(|| (self.write)(value, writer))?.map_err(|error| error.to_string())
    }

    pub(super) fn read(&self, reader: &mut Reader<'_>) -> Result<Box<dyn Any + Send>, String> {
        catch(|| (self.read)(reader))?.map_err(|error| error.to_string())
    }
}

/// The types that have been declared recordable.
#[derive(Default)]
pub(super) struct Codecs(HashMap<TypeId, Rc<Codec>>);

impl Codecs {
    /// With the outputs of the tasks that only say that they are done.
    pub(super) fn with_basics() -> Self {
        let mut codecs = Self::default();
        codecs.add(|(): &(), _| Ok(()), |_| Ok(()));
        codecs.add(
            |result: &ServiceResult, writer| writer.put_masked(&result.as_ref().map_err(ToString::to_string)),
            |reader| Ok(reader.take::<Result<(), String>>()?.map_err(Into::into)),
        );
        codecs
    }

    pub(super) fn add<T: Send + 'static>(
        &mut self,
        write: impl Fn(&T, &mut Writer<'_>) -> ServiceResult + 'static,
        read: impl Fn(&mut Reader<'_>) -> ServiceResult<T> + 'static,
    ) {
        let codec = Codec {
            write: Box::new(move |value, writer| write(value.downcast_ref().expect("it is kept by its type"), writer)),
            read: Box::new(move |reader| Ok(Box::new(read(reader)?))),
        };
        self.0.insert(TypeId::of::<T>(), Rc::new(codec));
    }

    pub(super) fn get(&self, type_id: TypeId) -> Option<Rc<Codec>> {
        self.0.get(&type_id).cloned()
    }
}
