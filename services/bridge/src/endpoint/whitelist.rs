//! The commands that clients may send, with their limits and decoders.

use playkernel::ServiceResult;
use playkernel::ext::catch;
use playkernel::replay::Reader;

use super::messages::Body;
use crate::command::Command;
use crate::encoding::Format;
use crate::walk::check_finite;

/// A command on the whitelist, with its type erased.
#[derive(Clone)]
pub(crate) struct Listing {
    pub(crate) name: &'static str,
    pub(crate) max_bytes: usize,
    pub(crate) per_second: u32,
    decode: fn(Format, &[u8]) -> Result<Body, String>,
    pub(crate) read_recorded: fn(&mut Reader<'_>) -> ServiceResult<Body>,
}

impl Listing {
    pub(crate) fn of<T: Command>() -> Self {
        Self {
            name: T::NAME,
            max_bytes: T::MAX_BYTES,
            per_second: T::PER_SECOND,
            decode: decode::<T>,
            read_recorded: |reader| Ok(Box::new(reader.take::<T>()?)),
        }
    }

    /// Decodes and validates a body. That runs the game's code, which may panic.
    #[inline]
    pub(super) fn decode(&self, format: Format, body: &[u8]) -> Result<Body, String> {
        match catch(|| (self.decode)(format, body)) {
            Ok(decoded) => decoded,
            Err(_) => Err("the server could not check this".into()),
        }
    }
}

fn decode<T: Command>(format: Format, body: &[u8]) -> Result<Body, String> {
    let command: T = format.read(body)?;
    check_finite(&command)?;
    command.validate()?;
    Ok(Box::new(command))
}

#[derive(Clone, Default)]
pub(crate) struct Whitelist {
    listings: Vec<Listing>,
    indices: foldhash::HashMap<&'static [u8], usize>,
}

impl Whitelist {
    pub(crate) fn add(&mut self, listing: Listing) {
        self.indices.insert(listing.name.as_bytes(), self.listings.len());
        self.listings.push(listing);
    }

    #[inline]
    pub(crate) fn index_of(&self, name: &[u8]) -> Option<usize> {
        self.indices.get(name).copied()
    }

    #[inline]
    pub(crate) fn listings(&self) -> &[Listing] {
        &self.listings
    }
}
