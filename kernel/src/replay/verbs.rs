//! What a service does so that it can be replayed.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::codec::{Reader, Writer};
use super::error::NotRecorded;
use super::inputs::is_onlooker;
use crate::{Cx, Needs, ServiceResult};

impl Needs {
    /// Promises that this service only looks at the game, and never changes it, as an inspector does.
    ///
    /// Its inlets, tasks and calls are not recorded, and are live in a replay. A replay may add it or leave it out.
    pub fn onlooker(&mut self) -> &mut Self {
        self.is_onlooker = true;
        self
    }
}

impl<S: 'static> Cx<'_, S> {
    /// Whether this is a replay. Tasks never run in one, so only code that reaches outside by itself need ask.
    pub fn is_replaying(&self) -> bool {
        self.turn.host_ref().tape.is_replaying()
    }

    /// Lets a recording hold each `T` that a task gives or an inlet brings. Call it in `init` or `start`.
    ///
    /// A `T` is written whole, except for the secrets that [`Writer::put_masked`] finds.
    pub fn recordable<T: Serialize + DeserializeOwned + Send + 'static>(&mut self) {
        self.recordable_with(|value: &T, writer| writer.put_masked(value), |reader| reader.take());
    }

    /// Lets a recording hold each `T` that a task gives or an inlet brings, where only part of a `T` is plain data.
    ///
    /// `read` takes what `write` has put, in the same order, and makes up the rest.
    pub fn recordable_with<T: Send + 'static>(
        &mut self,
        write: impl Fn(&T, &mut Writer<'_>) -> ServiceResult + 'static,
        read: impl Fn(&mut Reader<'_>) -> ServiceResult<T> + 'static,
    ) {
        let tape = &mut self.turn.host().tape;
        if tape.is_on() {
            tape.codecs.add(write, read);
        }
    }

    /// Gives what `read` finds outside the game, such as a file's text. A replay gives the recorded value instead.
    ///
    /// Its secrets are masked as [`Writer::put_masked`] does it, with `name` as the name of its field.
    ///
    /// ```
    /// use playkernel::prelude::*;
    ///
    /// struct Host(u32);
    /// impl Service for Host {
    ///     fn start(cx: &mut Cx<Self>) -> ServiceResult {
    ///         cx.0 = cx.recorded("process", std::process::id)?;
    ///         Ok(())
    ///     }
    /// }
    /// ```
    ///
    /// # Errors
    ///
    /// This is a replay, and the live server did not ask for `name` in this tick.
    pub fn recorded<T: Serialize + DeserializeOwned>(
        &mut self,
        name: &'static str,
        read: impl FnOnce() -> T,
    ) -> Result<T, NotRecorded> {
        let host = self.turn.host_ref();
        if !host.tape.is_on() || is_onlooker(host, Some(self.instance.index)) {
            return Ok(read());
        }
        let full_name = format!("`{name}` of {}", self.instance.name);
        if let Some(mut player) = host.tape.player() {
            let values = &mut player.step.values;
            let index = values.iter().position(|(recorded, _)| *recorded == full_name);
            let index = index.ok_or_else(|| NotRecorded { name, cause: "it was not asked for".to_owned() })?;
            let (_, bytes) = values.remove(index);
            return rmp_serde::from_slice(&bytes).map_err(|error| NotRecorded { name, cause: error.to_string() });
        }
        let value = read();
        if let Some(mut recorder) = host.tape.recorder() {
            recorder.value(full_name, name, &value);
        }
        Ok(value)
    }
}
