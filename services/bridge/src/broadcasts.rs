//! This tick's facts for everyone. Clients that are sent nothing else share one frame.

use tokio_tungstenite::tungstenite::Message;

use crate::parcel::{Parcel, Place, copy_of};
use crate::protocol::Format;

#[derive(Default)]
pub(crate) struct Broadcasts {
    parcels: [Parcel; 2],
    /// Made for the first client that can use it.
    frames: [Option<Message>; 2],
}

impl Broadcasts {
    /// Past `limit` every client will be closed anyway, so nothing more is kept.
    pub(crate) fn push(&mut self, messages: &[Vec<u8>; 2], limit: usize) {
        self.frames = Default::default();
        for ((format, parcel), message) in Format::ALL.into_iter().zip(&mut self.parcels).zip(messages) {
            if !message.is_empty() && parcel.len() <= limit {
                _ = parcel.write(format, copy_of(message));
            }
        }
    }

    /// Whether some may have been left out.
    pub(crate) fn is_over(&self, format: Format, limit: usize) -> bool {
        self.parcels[format as usize].len() > limit
    }

    pub(crate) fn end(&self, format: Format) -> Place {
        self.parcels[format as usize].end()
    }

    /// Adds those after `seen` to a client's own parcel.
    pub(crate) fn copy(&self, format: Format, seen: &mut Place, to: &mut Parcel) {
        to.append(&self.parcels[format as usize], std::mem::replace(seen, self.end(format)));
    }

    /// All of them, and their count.
    pub(crate) fn frame(&mut self, format: Format) -> Option<(u32, Message)> {
        let parcel = Some(&self.parcels[format as usize]).filter(|parcel| parcel.count > 0)?;
        Some((parcel.count, self.frames[format as usize].get_or_insert_with(|| parcel.frame(format)).clone()))
    }

    pub(crate) fn clear(&mut self) {
        self.frames = Default::default();
        self.parcels.iter_mut().for_each(Parcel::clear);
    }
}
