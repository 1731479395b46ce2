//! How a game marks the facts that may go out to clients.

use playkernel::prelude::*;

use super::Bridge;
use crate::game::{Keep, Marks, Privacy};
use crate::types::{Describe, Role};

/// Facts out.
impl<Types> Bridge<Types> {
    /// Lets `T` go out to clients, when it is sent with `post_remote` or `publish_remote`. This is called marking it.
    /// It goes to the members of its scope. If it names none, it goes to everyone, unless the game has rooms.
    ///
    /// A fact that looks private is not sent, and is a fault: one that names a `#[session]`, or that has a `ScopeId`
    /// field and no scope. In a game that has rooms, so is one with no scope, or with a `SessionId` or `PlayerId`
    /// field, and a type with no `#[scope]` stops the boot. If all may see it, use
    /// [`forward_public`](Self::forward_public).
    ///
    /// ```
    /// # use playkernel::prelude::*;
    /// # use playkernel_bridge::prelude::*;
    /// #[derive(Debug, serde::Serialize, Topic)]
    /// #[topic("World.Rain")]
    /// struct Rain;
    ///
    /// let mut game = TestKernel::of(Bridge::default().forward::<Rain>().in_memory())?;
    /// let red = game.join("red")?;
    /// game.publish_remote(&Rain);
    /// game.expect_received(red, &Rain)?;
    /// # Ok::<(), ServiceError>(())
    /// ```
    #[must_use]
    pub fn forward<T: Topic>(self) -> Self
    where
        Types: Describe<T>,
    {
        self.mark::<T>(|marks| marks.add_shared::<T>(None, Privacy::usual()))
    }

    /// Lets `T` go out to the members of its scope, or to everyone if it names none, however private it looks.
    #[must_use]
    pub fn forward_public<T: Topic>(self) -> Self
    where
        Types: Describe<T>,
    {
        self.mark::<T>(|marks| marks.add_shared::<T>(None, Privacy::Public))
    }

    /// Lets `T` go out to the one session that `recipient` names, when it is sent with `post_remote` or
    /// `publish_remote`.
    ///
    /// ```
    /// # use playkernel::prelude::*;
    /// # use playkernel_bridge::prelude::*;
    /// #[derive(Debug, serde::Serialize, Topic)]
    /// #[topic("Cards.Drawn")]
    /// struct Drawn(#[session] SessionId, u8);
    ///
    /// let mut game = TestKernel::of(Bridge::default().forward_to(|drawn: &Drawn| drawn.0).in_memory())?;
    /// let red = game.join("red")?;
    /// let blue = game.join("blue")?;
    /// game.publish_remote(&Drawn(red, 7));
    /// game.expect_received(red, &Drawn(red, 7))?;
    /// game.expect_not_received::<Drawn>(blue)?;
    /// # Ok::<(), ServiceError>(())
    /// ```
    #[must_use]
    pub fn forward_to<T: Topic>(self, recipient: fn(&T) -> SessionId) -> Self
    where
        Types: Describe<T>,
    {
        self.mark::<T>(|marks| marks.add_personal(move |fact, _| Some(recipient(fact))))
    }

    /// Passes each `T` on to the one session that `recipient` names, although it is sent with plain `post`.
    ///
    /// It is for a fact that another crate posts, such as matchmaking's `Status`.
    ///
    /// ```
    /// # use playkernel::prelude::*;
    /// # use playkernel_bridge::prelude::*;
    /// let mut game = TestKernel::of(Bridge::default().relay_to(|back: &SessionBack| back.session).in_memory())?;
    /// let red = game.join("red")?;
    /// let blue = game.join("blue")?;
    /// game.cut(red)?;
    /// game.resume(red)?;
    /// assert_eq!(game.received::<SessionBack>(red)?.len(), 1);
    /// game.expect_not_received::<SessionBack>(blue)?;
    /// # game.finish()?;
    /// # Ok::<(), ServiceError>(())
    /// ```
    #[must_use]
    pub fn relay_to<T: Topic>(mut self, recipient: fn(&T) -> SessionId) -> Self
    where
        Types: Describe<T>,
    {
        self.config.relays.push(Box::new(move |router, cx| router.relay(cx, recipient)));
        self.mark::<T>(Marks::add_relayed::<T>)
    }

    /// Lets `T` go out to the one player that `recipient` names, if they are on this server.
    #[must_use]
    pub fn forward_to_player<T: Topic>(self, recipient: fn(&T) -> &PlayerId) -> Self
    where
        Types: Describe<T>,
    {
        self.mark::<T>(|marks| marks.add_personal(move |fact, sessions| sessions.of_player(recipient(fact))))
    }

    /// Lets `T` go out to the members of its scope, or to everyone, and sends a late joiner the latest `T` for each
    /// key.
    ///
    /// A fact that looks private is refused, as [`forward`](Self::forward) does. If all may see it, use
    /// [`retain_public`](Self::retain_public).
    ///
    /// ```
    /// # use playkernel::prelude::*;
    /// # use playkernel_bridge::prelude::*;
    /// #[derive(Debug, serde::Serialize, Topic)]
    /// #[topic("World.Weather")]
    /// struct Weather(&'static str);
    ///
    /// let bridge = Bridge::default().retain(|_: &Weather| Keep::Latest("weather".into()));
    /// let mut game = TestKernel::of(bridge.in_memory())?;
    /// game.publish_remote(&Weather("rain"));
    /// let latecomer = game.join("red")?;
    /// game.expect_received(latecomer, &Weather("rain"))?;
    /// # Ok::<(), ServiceError>(())
    /// ```
    #[must_use]
    pub fn retain<T: Topic>(self, keep: fn(&T) -> Keep) -> Self
    where
        Types: Describe<T>,
    {
        self.mark::<T>(|marks| marks.add_shared(Some(keep), Privacy::usual()))
    }

    /// Marks and [retains](Self::retain) `T`, however private it looks.
    #[must_use]
    pub fn retain_public<T: Topic>(self, keep: fn(&T) -> Keep) -> Self
    where
        Types: Describe<T>,
    {
        self.mark::<T>(|marks| marks.add_shared(Some(keep), Privacy::Public))
    }

    /// Lets a name or a family, such as `Chat.*`, go out to clients, whatever its types. A type's own mark comes first.
    ///
    /// Each fact goes where [`forward`](Self::forward) would send it. One that looks private is not sent, and is a fault.
    #[must_use]
    pub fn forward_named(self, pattern: &str) -> Self {
        self.mark_named(pattern, Privacy::usual())
    }

    /// Lets a name or a family go out as [`forward_public`](Self::forward_public) does. The narrowest mark counts.
    #[must_use]
    pub fn forward_public_named(self, pattern: &str) -> Self {
        self.mark_named(pattern, Privacy::Public)
    }

    fn mark_named(mut self, pattern: &str, privacy: Privacy) -> Self {
        if let Err(error) = self.config.marks.add_pattern(pattern, privacy) {
            self.config.mistakes.push(error.to_string());
        }
        self
    }

    fn mark<T: Topic>(mut self, add: impl FnOnce(&mut Marks) -> Result<(), String>) -> Self
    where
        Types: Describe<T>,
    {
        if let Err(mistake) = add(&mut self.config.marks) {
            self.config.mistakes.push(mistake);
        }
        self.types.describe(Role::Fact, T::NAME);
        self
    }
}
