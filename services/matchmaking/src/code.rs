//! Invite codes.

use std::fmt;

use serde::{Deserialize, Serialize};
use siphasher::sip::SipHasher24;

/// No two look alike, and with no vowels they spell nothing.
const ALPHABET: &[u8; 16] = b"34679CFHKLMQRWXY";
const LENGTH: usize = 12;
const GROUP: usize = 4;

/// What a player types to join a party, such as `K7QM-3XWF-9HRC`. It holds 48 random bits, and serializes as that text.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct InviteCode(u64);

impl InviteCode {
    /// Reads a code in either case, and with any spaces or punctuation.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let mut bits = 0;
        let mut length = 0;
        for symbol in text.chars().filter(|symbol| symbol.is_alphanumeric()) {
            let symbol = symbol.to_ascii_uppercase();
            let digit = ALPHABET.iter().position(|&known| char::from(known) == symbol)?;
            bits = bits << 4 | digit as u64;
            length += 1;
        }
        (length == LENGTH).then_some(Self(bits))
    }
}

impl fmt::Display for InviteCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for place in 0..LENGTH {
            if place > 0 && place % GROUP == 0 {
                f.write_str("-")?;
            }
            let digit = self.0 >> (4 * (LENGTH - 1 - place)) & 0xf;
            write!(f, "{}", char::from(ALPHABET[digit as usize]))?;
        }
        Ok(())
    }
}

impl fmt::Debug for InviteCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl From<InviteCode> for String {
    fn from(code: InviteCode) -> Self {
        code.to_string()
    }
}

impl TryFrom<String> for InviteCode {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(&text).ok_or("that is not an invite code")
    }
}

/// Makes codes from a secret key. The kernel's dice would not do, since players can learn to predict them.
pub(crate) struct Codes {
    hasher: SipHasher24,
    made: u64,
}

impl Codes {
    pub(crate) fn new(key: &[u8; 16]) -> Self {
        Self { hasher: SipHasher24::new_with_key(key), made: 0 }
    }

    pub(crate) fn next(&mut self) -> InviteCode {
        self.made += 1;
        InviteCode(self.hasher.hash(&self.made.to_le_bytes()) >> (64 - 4 * LENGTH))
    }
}
