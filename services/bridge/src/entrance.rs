//! How a game says who may join, and what else the bridge's port serves.

use playkernel::PlayerId;

use crate::bridge::Bridge;
use crate::login::{Identity, TokenChecker, TokenError};
use crate::websocket::Files;

/// What the game has asked for.
#[derive(Default)]
pub(crate) struct Entrance {
    pub(crate) checker: Option<TokenChecker>,
    pub(crate) takes_guests: bool,
    pub(crate) files: Files,
    /// For the boot to report.
    pub(crate) mistakes: Vec<String>,
}

/// Who may join.
impl<Types> Bridge<Types> {
    /// Lets in the bearers of signed tokens.
    #[cfg(feature = "tokens")]
    #[must_use]
    pub fn tokens(self, jwt: crate::jwt::Jwt) -> Self {
        self.check_with(jwt.into_checker())
    }

    /// Lets in those whose token passes the game's own check. The client is told the reason for a no.
    ///
    /// To give claims too, or to have the client try again later, use [`identify`](Self::identify).
    #[must_use]
    pub fn check<F>(self, check: impl Fn(String) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<PlayerId, String>> + Send + 'static,
    {
        self.identify(move |token| {
            let checking = check(token);
            async { checking.await.map(Identity::new).map_err(TokenError::Refused) }
        })
    }

    /// Lets in those whom the game's own check finds an [`Identity`] for. `MayJoin` guards see its claims.
    #[must_use]
    pub fn identify<F>(self, check: impl Fn(String) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Identity, TokenError>> + Send + 'static,
    {
        self.check_with(TokenChecker::new(check))
    }

    /// Lets anyone in. A guest who brings the same secret again is the same player.
    ///
    /// ```no_run
    /// # use playkernel::prelude::*;
    /// # use playkernel_bridge::prelude::*;
    /// let bridge = Bridge::default().guests().page("/", "<!doctype html><title>My game</title>");
    /// Kernel::builder().service(bridge).boot()?.run()?;
    /// # Ok::<(), ServiceError>(())
    /// ```
    #[must_use]
    pub fn guests(mut self) -> Self {
        self.entrance.takes_guests = true;
        self
    }

    fn check_with(mut self, checker: TokenChecker) -> Self {
        if self.entrance.checker.is_some() {
            let mistake = "tokens are checked in two ways; call `tokens` or `check` once, or `identify` in their place";
            self.entrance.mistakes.push(mistake.into());
        }
        self.entrance.checker = Some(checker);
        self
    }
}

/// Files.
impl<Types> Bridge<Types> {
    /// Serves a file, such as the game's page at `/`. Once there is one, the browser client is at `/playkernel.js`.
    #[must_use]
    pub fn page(mut self, path: &str, body: impl Into<Vec<u8>>) -> Self {
        if !path.starts_with('/') {
            self.entrance.mistakes.push(format!("no browser could ask for the page {path:?}; begin it with `/`"));
        }
        self.entrance.files.add_page(path, body.into());
        self
    }

    /// Serves a folder's files under `path`, such as `/` or `/assets`, and the browser client at `/playkernel.js`.
    ///
    /// Files are read as they are asked for, and a folder's own page is its `index.html`. Hidden files are not served,
    /// and neither is a link that leads out of the folder. A folder that cannot be read stops the boot, and so does one
    /// that the server runs in.
    #[cfg(feature = "folders")]
    #[must_use]
    pub fn folder(mut self, path: &str, folder: impl AsRef<std::path::Path>) -> Self {
        let folder = folder.as_ref();
        let Entrance { files, mistakes, .. } = &mut self.entrance;
        if !path.starts_with('/') || path.contains("//") || !path.chars().all(|c| c.is_ascii_graphic()) {
            mistakes.push(format!("no folder can be served at {path:?}; use an ASCII path such as `/assets`"));
        }
        match playkernel_http::Folder::new(path, folder) {
            Ok(folder) => files.add_folder(folder),
            Err(error) => mistakes.push(format!("the folder {} cannot be served: {error}", folder.display())),
        }
        self
    }
}
