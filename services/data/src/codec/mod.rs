//! Values to MessagePack and back, with nothing lost on the way.
//!
//! A save is read back, and must give the value that was saved. A load is saved again, and must keep all that was
//! stored. Both checks go through the type's own `Serialize` and `Deserialize`, so they hold under any attribute.

mod dropped;
mod fingerprint;
mod leaves;

use playkernel::ext::catch;
use rmp_serde::decode::ReadRefReader;
use rmpv::Value;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::DataError;
use fingerprint::{fields, fingerprint};

/// Keeps damaged bytes from overflowing the stack. It is far deeper than a real part.
const MAX_DEPTH: usize = 256;

const USUAL_CAUSES: &str =
    "the usual causes are `Some(None)`, an `untagged` variant that an earlier one also fits, and a skipped field";

/// The half of a save's check that can run later, on another thread.
#[derive(Clone, Copy)]
pub(crate) struct ReadBack {
    expected: u64,
    read: fn(&[u8]) -> Result<u64, String>,
}

impl ReadBack {
    pub(crate) fn passes(&self, bytes: &[u8]) -> bool {
        (self.read)(bytes) == Ok(self.expected)
    }
}

/// Whether a load may round a number to fit an `f32`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Rounding {
    Refused,
    /// After a migration, whose arithmetic is usually in `f64`.
    Allowed,
}

/// Encodes a value, and leaves the reading back to the caller. `room` is a guess at the size.
pub(crate) fn save_unchecked<T: Serialize + DeserializeOwned>(
    name: &'static str,
    value: &T,
    room: usize,
) -> Result<(Vec<u8>, ReadBack), DataError> {
    let unencodable = |cause| DataError::Unencodable { name, cause };
    // First, since it refuses a value that is deep enough to overflow the encoder's stack.
    let expected = catch(|| fingerprint(value)).flatten().map_err(unencodable)?;
    let bytes = encode(value, room).map_err(unencodable)?;
    Ok((bytes, ReadBack { expected, read: read_fingerprint::<T> }))
}

/// Encodes a value that is sure to load as it is. `room` is a guess at the size.
pub(crate) fn save<T: Serialize + DeserializeOwned>(
    name: &'static str,
    value: &T,
    room: usize,
) -> Result<Vec<u8>, DataError> {
    let (bytes, read_back) = save_unchecked(name, value, room)?;
    if read_back.passes(&bytes) {
        return Ok(bytes);
    }
    let cause = catch(|| describe_change(value, &bytes)).unwrap_or_else(|panic| panic);
    Err(DataError::Irreversible { name, cause })
}

/// Decodes a value. Anything that its next save would drop is an error.
pub(crate) fn load<T: Serialize + DeserializeOwned>(bytes: &[u8], rounding: Rounding) -> Result<T, String> {
    let value: T = decode(bytes).map_err(|cause| locate::<T>(bytes, cause))?;
    let saved_again = encode(&value, bytes.len())?;
    if saved_again != bytes {
        dropped::check(to_tree(bytes)?, &to_tree(&saved_again)?, rounding, read_fingerprint::<T>)?;
    }
    Ok(value)
}

pub(crate) fn encode<T: Serialize + ?Sized>(value: &T, room: usize) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::with_capacity(room);
    catch(|| rmp_serde::encode::write_named(&mut bytes, value))?.map_err(|error| error.to_string())?;
    Ok(bytes)
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    catch(|| T::deserialize(&mut reader(bytes)))?.map_err(|error| error.to_string())
}

/// Decodes again after a failure, slowly, to say where it was.
fn locate<T: DeserializeOwned>(bytes: &[u8], cause: String) -> String {
    match catch(|| serde_path_to_error::deserialize::<_, T>(&mut reader(bytes))) {
        Ok(Err(error)) if error.path().iter().len() > 0 => format!("{cause}{} at `{}`", mend_for(&cause), error.path()),
        _ => format!("{cause}{}", mend_for(&cause)),
    }
}

fn reader(bytes: &[u8]) -> rmp_serde::Deserializer<ReadRefReader<'_, [u8]>> {
    let mut reader = rmp_serde::Deserializer::from_read_ref(bytes);
    reader.set_max_depth(MAX_DEPTH);
    reader
}

pub(crate) fn to_tree(mut bytes: &[u8]) -> Result<Value, String> {
    // This reader counts each level twice, and a string at the bottom as two more.
    let tree = rmpv::decode::read_value_with_max_depth(&mut bytes, 2 * MAX_DEPTH + 4);
    let tree = tree.map_err(|error| error.to_string())?;
    if !bytes.is_empty() {
        return Err(format!("{} bytes follow its end", bytes.len()));
    }
    Ok(tree)
}

pub(crate) fn from_tree(tree: &Value) -> Vec<u8> {
    let mut bytes = Vec::new();
    rmpv::encode::write_value(&mut bytes, tree).expect("writing to memory cannot fail");
    bytes
}

fn read_fingerprint<T: Serialize + DeserializeOwned>(bytes: &[u8]) -> Result<u64, String> {
    catch(|| fingerprint(&decode::<T>(bytes)?)).flatten()
}

fn describe_change<T: Serialize + DeserializeOwned>(value: &T, bytes: &[u8]) -> String {
    let copy: T = match decode(bytes) {
        Ok(copy) => copy,
        Err(cause) => return format!("loading it would fail: {}", locate::<T>(bytes, cause)),
    };
    let kept: foldhash::HashSet<_> = fields(&copy).into_iter().collect();
    match fields(value).into_iter().find(|field| !kept.contains(field)) {
        Some((name, _)) => format!("its field `{name}` would change; {USUAL_CAUSES}"),
        None => format!("it would change; {USUAL_CAUSES}"),
    }
}

/// Advice for serde's commonest complaint.
fn mend_for(cause: &str) -> &'static str {
    if cause.starts_with("missing field") {
        " (if it has `skip_serializing_if`, it needs `#[serde(default)]` too)"
    } else {
        ""
    }
}
