//! What is stored comes back, whatever its type.

mod changed_types;
mod migrations;
mod nested;
mod real_types;
mod replay;
mod watching;

use playkernel::prelude::*;
use playkernel_data::prelude::*;
use playkernel_data::{DataError, LoadError, MemoryStore, migrate};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Makes a part, and a letter, of any value.
#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
struct Holder<T>(Vec<T>);

impl<T> Default for Holder<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

trait Storable: Clone + Serialize + DeserializeOwned + Send + 'static {}
impl<T: Clone + Serialize + DeserializeOwned + Send + 'static> Storable for T {}

impl<T: Storable> Part for Holder<T> {
    const NAME: &'static str = "holder";
}

impl<T: Storable> Letter for Holder<T> {
    const NAME: &'static str = "holder";
}

/// Keeps the letters that it is sent.
struct Reader<T>(Vec<T>);

impl<T: Storable> Service for Reader<T> {
    fn needs(needs: &mut Needs) {
        needs.service::<DataDriver>();
    }

    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.declare::<Holder<T>>()?;
        Ok(cx.on_letter(|reader, _, _, mail: Mail<Holder<T>>| {
            reader.0.extend(mail.letter.0);
            Ok(())
        })?)
    }
}

fn boot<T: Storable>(store: &MemoryStore) -> (TestKernel, SessionId) {
    let builder = Kernel::builder().service(DataDriver::sharing(store)).service(Reader::<T>(Vec::new()));
    let mut game = TestKernel::boot(builder).unwrap();
    let session = game.start_session("red").unwrap();
    (game, session)
}

/// Saves a value as a part and as a letter, and gives both as the next server finds them, or why both were refused.
fn save_and_load<T: Storable>(value: &T) -> Result<[T; 2], DataError> {
    let store = MemoryStore::default();
    let holder = Holder(vec![value.clone()]);
    let (mut game, session) = boot::<T>(&store);
    let sent = game.with(|cx: &mut Cx<Reader<T>>| cx.send_letter("red", &holder)).unwrap();
    *game.sessions().part_mut(session).unwrap() = holder;
    assert_eq!(game.shutdown().is_ok(), sent.is_ok(), "a part and a letter should fare alike");
    assert_eq!(game.take_faults().is_empty(), sent.is_ok(), "a refusal should be a fault");

    let (mut game, session) = boot::<T>(&store);
    let part = game.sessions().part::<Holder<T>>(session).expect("the player is locked out").0.first().cloned();
    let letter = game.service::<Reader<T>>().unwrap().0.first().cloned();
    game.finish().unwrap();
    if sent.is_err() {
        assert!(part.is_none() && letter.is_none(), "what was refused was stored");
    }
    sent.map(|()| [part.unwrap(), letter.unwrap()])
}

/// Loads what was stored for one type as another, with no migration.
fn load_as<T: Storable>(old: impl Serialize) -> Result<T, LoadError> {
    Ok(migrate::part::<Holder<T>>(1, &[old])?.0.remove(0))
}
