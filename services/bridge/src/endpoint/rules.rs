//! What an endpoint allows, and who a hello says that a client is.

use std::time::Duration;

use playkernel::PlayerId;
use sha2::{Digest, Sha256};

use super::limits::Limits;
use super::whitelist::Whitelist;
use crate::login::{Identity, TokenError};
use crate::protocol::{Refusal, UNAVAILABLE};
use crate::settings::BridgeSettings;

const GUEST: &str = "guest-";
const SHORTEST_GUEST_SECRET: usize = 16;

#[derive(Clone, Default)]
pub(crate) struct Rules {
    pub(crate) settings: BridgeSettings,
    pub(crate) whitelist: Whitelist,
    pub(crate) limits: Limits,
    pub(crate) takes_guests: bool,
    pub(crate) takes_tokens: bool,
}

pub(super) enum Proof {
    Guest(PlayerId),
    /// It has yet to be checked.
    Token(String),
}

impl Rules {
    /// The time between pings.
    #[inline]
    pub(super) fn pulse(&self) -> Duration {
        self.settings.pulse.min(self.settings.heartbeat)
    }

    /// How long a client may leave a ping unanswered before its socket is dropped.
    pub(super) fn longest_silence(&self) -> Duration {
        self.settings.heartbeat.saturating_mul(2)
    }

    pub(super) fn proof(&self, token: Option<String>, guest: Option<String>) -> Result<Proof, Refusal> {
        if let Some(token) = token {
            if !self.takes_tokens {
                return Err(unauthorized("this server takes no tokens"));
            }
            return Ok(Proof::Token(token));
        }
        if !self.takes_guests {
            return Err(unauthorized("this server needs a token"));
        }
        let secret = guest.unwrap_or_default();
        if secret.len() < SHORTEST_GUEST_SECRET {
            return Err(unauthorized(format!("a guest needs a secret of {SHORTEST_GUEST_SECRET} characters or more")));
        }
        // A hash, so that the id can be shown to others without giving them the profile.
        let hash = hex::encode(&Sha256::digest(secret)[..16]);
        Ok(Proof::Guest(format!("{GUEST}{hash}").into()))
    }
}

/// The player that a token's check named. Guests' ids are kept apart, or a token could open a guest's profile.
pub(super) fn token_holder(checked: Result<Identity, TokenError>) -> Result<Identity, Refusal> {
    match checked {
        Ok(identity) if identity.player.as_str().starts_with(GUEST) => {
            Err(unauthorized(format!("only guests have ids that begin with `{GUEST}`")))
        }
        Ok(identity) => Ok(identity),
        Err(TokenError::Refused(reason)) => Err(unauthorized(reason)),
        Err(TokenError::Unavailable(reason)) => Err(Refusal::new(UNAVAILABLE, reason)),
    }
}

fn unauthorized(reason: impl Into<String>) -> Refusal {
    Refusal::new("unauthorized", reason.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Saved profiles are kept under these ids, so they must never change.
    #[test]
    fn a_guests_id_is_the_start_of_the_sha_256_of_the_secret() {
        let rules = Rules { takes_guests: true, ..Rules::default() };
        let secret = "abcdbcdecdefdefgefghfghighijhijkijkljklmklmnlmnomnopnopq";
        let Ok(Proof::Guest(player)) = rules.proof(None, Some(secret.into())) else { panic!("the guest was refused") };
        assert_eq!(player.as_str(), "guest-248d6a61d20638b8e5c026930c3e6039");
    }
}
