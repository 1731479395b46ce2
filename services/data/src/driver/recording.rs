//! How the driver's replies are recorded and read back.

use playkernel::ext::catch;
use playkernel::prelude::*;
use playkernel::replay::{Reader, Writer};

use super::reply::{Arrival, Reply};
use super::state::DataDriver;
use crate::format::Parts;
use crate::part::Kind;
use crate::profile::Contents;

/// Call it once every part has been declared, since a recorded profile is decoded as it is read.
pub(super) fn declare(cx: &mut Cx<DataDriver>) {
    let kinds = cx.parts.clone();
    cx.recordable_with(write, move |reader| read(&kinds, reader));
}

fn write(reply: &Reply, writer: &mut Writer<'_>) -> ServiceResult {
    writer.put(&matches!(reply, Reply::Decoded(_)))?;
    match reply {
        Reply::Decoded(Arrival { player, token, contents, letters }) => {
            writer.put(&(player, token, contents.as_ref().map(Contents::stored), letters))
        }
        other => writer.put(other),
    }
}

fn read(kinds: &[Kind], reader: &mut Reader<'_>) -> ServiceResult<Reply> {
    let is_decoded: bool = reader.take()?;
    if !is_decoded {
        return reader.take();
    }
    let (player, token, parts, letters): (_, _, Result<Parts, String>, _) = reader.take()?;
    let decode = |parts| catch(|| Contents::of_parts(parts, kinds).map_err(|error| error.to_string())).flatten();
    Ok(Reply::Decoded(Arrival { player, token, contents: parts.and_then(decode), letters }))
}
