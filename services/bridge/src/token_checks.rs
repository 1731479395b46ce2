//! Checking a token in the middle of a session, in the same way as at a login.

use playkernel::{Cx, NeedError, Outcome, PlayerId};

use crate::bridge::Bridge;
use crate::login::TokenError;

/// Why a token's check could not begin.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CheckError {
    /// The service does not need the `Bridge`.
    #[error(transparent)]
    Need(#[from] NeedError),
    /// The bridge takes no tokens.
    #[error("the bridge has no way to check a token; call `tokens`, `check` or `identify` on it")]
    NoTokens,
}

/// Checking tokens, on the `Cx` of a service that needs the [`Bridge`].
pub trait Tokens<S> {
    /// Checks a token that a player has sent, as a login would, and gives `then` the id of its account.
    ///
    /// It runs as a task, so a test calls `finish_tasks` to get the answer.
    fn check_token<R: Outcome>(
        &mut self,
        token: impl Into<String>,
        then: impl FnOnce(&mut Cx<'_, S>, Result<PlayerId, TokenError>) -> R + 'static,
    ) -> Result<(), CheckError>;
}

impl<S: 'static> Tokens<S> for Cx<'_, S> {
    #[track_caller]
    fn check_token<R: Outcome>(
        &mut self,
        token: impl Into<String>,
        then: impl FnOnce(&mut Cx<'_, S>, Result<PlayerId, TokenError>) -> R + 'static,
    ) -> Result<(), CheckError> {
        let (check, patience) = self.with(|bridge: &mut Cx<Bridge>| bridge.token_check())?;
        // A replay runs no task, and need not have the live server's keys.
        if check.is_none() && !self.is_replaying() {
            return Err(CheckError::NoTokens);
        }
        let token = token.into();
        let checking = async move {
            let unavailable = || TokenError::Unavailable("the token could not be checked just now; try again".into());
            let check = check.ok_or_else(unavailable)?;
            let checked = tokio::time::timeout(patience, check(token)).await.map_err(|_| unavailable())?;
            Ok(checked?.player)
        };
        self.spawn(checking, then);
        Ok(())
    }
}
