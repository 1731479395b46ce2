//! The types that games really save.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::fmt::Debug;
use std::net::{IpAddr, SocketAddr};
use std::num::NonZeroU64;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use playkernel::PlayerId;
use playkernel_data::Value;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{Storable, save_and_load};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type")]
enum Tagged<T> {
    Item { value: T },
}

#[track_caller]
fn comes_back<T: Storable + Debug + PartialEq>(value: T) {
    assert_eq!(save_and_load(&value), Ok([value.clone(), value]));
}

/// Serde reads a tagged enum through a buffer, which some types do not survive.
#[track_caller]
fn comes_back_even_tagged<T: Storable + Debug + PartialEq>(value: T) {
    comes_back(Tagged::Item { value: value.clone() });
    comes_back(value);
}

#[track_caller]
fn is_refused<T: Storable + Debug>(value: T, cause: &str) {
    let error = save_and_load(&value).unwrap_err().to_string();
    assert!(error.contains(cause), "{error}");
}

#[test]
fn ids_come_back() {
    let id = Uuid::from_u128(0x0123_4567_89ab_cdef_0123_4567_89ab_cdef);
    comes_back_even_tagged(id);
    comes_back_even_tagged(HashMap::from([(id, 1), (Uuid::nil(), 2)]));
    comes_back_even_tagged(PlayerId::from("Zoë 🎲"));
    comes_back_even_tagged(NonZeroU64::new(76_561_198_000_000_001));
    comes_back_even_tagged([7_u8; 32]);
}

#[test]
fn addresses_come_back_or_are_refused() {
    let address: IpAddr = "2001:db8::1".parse().unwrap();
    comes_back(address);
    comes_back(SocketAddr::from(([192, 0, 2, 1], 7350)));
    comes_back(BTreeMap::from([(address, 3)]));
    comes_back_even_tagged(PathBuf::from("maps/épée.png"));
    is_refused(Tagged::Item { value: address }, "loading it would fail");
}

#[test]
fn dates_come_back() {
    let date = jiff::civil::date(2024, 2, 29);
    comes_back_even_tagged(BTreeMap::from([(date, 5)]));
    comes_back_even_tagged(jiff::Timestamp::new(1_700_000_000, 123_456_789).unwrap());
    comes_back_even_tagged(SystemTime::UNIX_EPOCH + Duration::new(1_700_000_000, 500));
    comes_back_even_tagged(Duration::MAX);
}

#[test]
fn wide_numbers_come_back_or_are_refused() {
    comes_back_even_tagged((u64::MAX, i64::MIN, f64::MAX, f32::MIN_POSITIVE, f64::NEG_INFINITY, char::MAX));
    comes_back((u128::MAX, i128::MIN, 5_u128));
    comes_back(BTreeMap::from([(u128::MAX, 1)]));
    is_refused(Tagged::Item { value: u128::MAX }, "loading it would fail");
    let [part, _] = save_and_load(&(f64::NAN, -0.0_f32)).unwrap();
    assert!(part.0.is_nan() && part.1.is_sign_negative());
}

#[test]
fn sets_and_maps_come_back_whatever_their_keys() {
    comes_back_even_tagged(HashSet::<u32>::from_iter(0..500));
    comes_back_even_tagged(BTreeSet::from([Some((1, -1)), None]));
    comes_back_even_tagged(HashMap::<(i32, i32), u8>::from_iter((0..100).map(|x| ((x, -x), 1))));
    comes_back_even_tagged(HashMap::<String, HashSet<String>>::from_iter(
        (0..50).map(|key| (key.to_string(), (0..key).map(|item| item.to_string()).collect())),
    ));
    comes_back_even_tagged(BTreeMap::from([(vec![true], 'a'), (vec![], 'b')]));
    comes_back_even_tagged(VecDeque::from([3, 1, 3]));
    comes_back_even_tagged((1..5, Arc::<str>::from("shared"), Ok::<u8, String>(1)));
    comes_back(serde_json::json!({"any": [1, -2.5, null, {"thing": "at all"}]}));
}

#[test]
fn what_would_change_is_refused_with_its_field_or_its_mend() {
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Item {
        #[serde(skip_serializing_if = "Vec::is_empty")]
        gems: Vec<u8>,
        owner: Option<Option<u8>>,
    }
    is_refused(Item { gems: vec![], owner: None }, "missing field `gems` (if it has `skip_serializing_if`, it needs");
    is_refused(Item { gems: vec![1], owner: Some(None) }, "its field `owner` would change");
}

#[test]
fn a_value_may_nest_to_its_limit_but_not_past_it() {
    let test = || {
        // The part itself is one level.
        let nested = |depth| (1..depth).fold(Value::from("deep"), |inner, _| Value::Array(vec![inner]));
        comes_back(nested(255));
        is_refused(nested(256), "nests 256 deep");
    };
    // The size of a main thread's stack, which an unoptimised build needs for this.
    std::thread::Builder::new().stack_size(8 << 20).spawn(test).unwrap().join().unwrap();
}
