use std::collections::BTreeMap;

use serde::de::DeserializeOwned;

use super::*;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Nest<T> {
    Newtype(Option<T>),
    Tuple(bool, T),
    Struct { list: Vec<BTreeMap<String, T>> },
}

fn nested<T: Copy>(value: T) -> [Nest<T>; 3] {
    let map = BTreeMap::from([("key".to_owned(), value)]);
    [Nest::Newtype(Some(value)), Nest::Tuple(true, value), Nest::Struct { list: vec![map] }]
}

fn encode(format: Format, value: &impl Serialize) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    format.write(&mut bytes, value)?;
    Ok(bytes)
}

fn cross<T: DeserializeOwned>(format: Format, value: &impl Serialize) -> Result<T, String> {
    format.read(&encode(format, value)?)
}

#[test]
fn a_128_bit_integer_reads_back_at_any_depth() {
    let past_u64 = u128::from(u64::MAX) + 1;
    let past_i64 = i128::from(i64::MIN) - 1;
    for format in Format::ALL {
        for number in [0, past_u64 - 1, past_u64, u128::MAX] {
            assert_eq!(cross(format, &nested(number)), Ok(nested(number)));
        }
        for number in [i128::MIN, past_i64, past_i64 + 1, -1, 1, i128::MAX] {
            assert_eq!(cross(format, &nested(number)), Ok(nested(number)));
        }
    }
}

#[test]
fn a_128_bit_integer_of_the_wrong_sign_or_size_is_refused() {
    for format in Format::ALL {
        assert!(cross::<u128>(format, &-1).is_err());
        assert!(cross::<u128>(format, &i128::MIN).is_err());
        assert!(cross::<u128>(format, &1e20).is_err());
        assert!(cross::<i128>(format, &u128::MAX).is_err());
        assert!(cross::<u64>(format, &u128::MAX).is_err());
    }
}

#[test]
fn message_pack_has_an_extension_only_past_64_bits() {
    let format = Format::MessagePack;
    assert_eq!(encode(format, &u128::from(u64::MAX)), encode(format, &u64::MAX));
    assert_eq!(encode(format, &i128::from(i64::MIN)), encode(format, &i64::MIN));
    assert_eq!(encode(format, &u128::MAX).unwrap()[..2], [0xd8, 1]);
    assert_eq!(encode(format, &i128::MIN).unwrap()[..3], [0xd8, 2, 0x80]);

    let message = encode(format, &(u128::MAX, "after")).unwrap();
    assert_eq!(format.read(format.items(&message).unwrap()[1]), Ok("after"));
}

#[test]
fn a_128_bit_integer_from_an_older_rust_peer_is_still_read() {
    let bytes = rmp_serde::to_vec(&(u128::MAX, -1_i128)).unwrap();
    assert_eq!(Format::MessagePack.read(&bytes), Ok((u128::MAX, -1_i128)));
}

#[test]
fn a_number_that_is_not_finite_is_an_error_in_json_and_crosses_in_message_pack() {
    for nest in nested(f32::NAN) {
        assert!(encode(Format::Json, &nest).unwrap_err().contains("JSON has no NaN"));
    }
    assert!(encode(Format::Json, &f64::NEG_INFINITY).unwrap_err().contains("JSON has no -inf"));
    assert_eq!(cross(Format::MessagePack, &nested(f64::INFINITY)), Ok(nested(f64::INFINITY)));
}

#[test]
fn raw_json_is_written_as_it_is() {
    let raw = RawValue::from_string("{\"a\": 1}".to_owned()).unwrap();
    assert_eq!(encode(Format::Json, &[raw]).unwrap(), b"[{\"a\": 1}]");
}
