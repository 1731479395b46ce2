//! Adding the one handler that carries a command out.

use std::panic::Location;

use playkernel::ext::{Infrastructure, catch};
use playkernel::{Caller, Connection, Cx, Io, Outcome, ServiceResult};

use super::intent::{Intent, Ticket};
use super::replies::{Replies, denial, failure, refuse_ticket};
use super::wiring_check;
use crate::command::{Command, Query};

/// Adds the one handler that carries a command out. Other services can still listen to its [`Intent`] with `cx.on`.
///
/// If a handler returns [`deny`](playkernel::deny), the client is refused with that reason. Any other error, or a
/// panic, is a fault, and the client is told only that it failed. A handler that is added through `cx.during(scope)`
/// hears only that scope's members, and one through `cx.during(session)` only that session. The same goes for a guard
/// of [`MayIntend`](crate::MayIntend), and for a listener.
pub trait Intents<S> {
    /// Carries out each `T` with a method.
    ///
    /// ```
    /// use playkernel::prelude::*;
    /// use playkernel_bridge::prelude::*;
    ///
    /// #[derive(Debug, serde::Serialize, serde::Deserialize, Command)]
    /// #[command("Door.Open")]
    /// struct Open;
    ///
    /// struct Door;
    /// impl Service for Door {
    ///     fn start(cx: &mut Cx<Self>) -> ServiceResult {
    ///         cx.on_intent(|_, _, _: &Intent<Open>| deny("it is locked"));
    ///         Ok(())
    ///     }
    /// }
    ///
    /// let mut game = TestKernel::of(Door)?;
    /// let red = game.join("red")?;
    /// assert_eq!(game.intend(red, Open).unwrap_err().reason, "it is locked");
    /// # Ok::<(), ServiceError>(())
    /// ```
    fn on_intent<T: Command, R: Outcome>(
        &mut self,
        method: impl Fn(&mut S, &mut Io, &Intent<T>) -> R + 'static,
    ) -> Connection;

    /// Carries out each `T` with a closure, which may `ask` and `publish` at once.
    fn subscribe_intent<T: Command, R: Outcome>(
        &mut self,
        handler: impl Fn(&mut Cx<'_, S>, &Intent<T>) -> R + 'static,
    ) -> Connection;

    /// Answers each `T` with what a method returns.
    ///
    /// ```
    /// # use playkernel::prelude::*;
    /// # use playkernel_bridge::prelude::*;
    /// #[derive(Debug, serde::Serialize, serde::Deserialize, Query)]
    /// #[query("Shop.Price", answer = u32)]
    /// struct Price(String);
    ///
    /// struct Shop;
    /// impl Service for Shop {
    ///     fn start(cx: &mut Cx<Self>) -> ServiceResult {
    ///         cx.on_query(|_, _, price: &Intent<Price>| match price.body.0.as_str() {
    ///             "sword" => Ok(25),
    ///             _ => deny("that is not for sale"),
    ///         });
    ///         Ok(())
    ///     }
    /// }
    ///
    /// let bridge = Bridge::default().query::<Price>().in_memory();
    /// let mut game = TestKernel::boot(Kernel::builder().service(bridge).service(Shop))?;
    /// let red = game.join("red")?;
    /// assert_eq!(game.query(red, Price("sword".into()))?, 25);
    /// # Ok::<(), ServiceError>(())
    /// ```
    fn on_query<T: Query>(
        &mut self,
        method: impl Fn(&mut S, &mut Io, &Intent<T>) -> ServiceResult<T::Reply> + 'static,
    ) -> Connection;

    /// Gives each `T` to a closure, with a [`Ticket`] to answer it now or later, such as once a save is confirmed.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use playkernel::prelude::*;
    /// # use playkernel_bridge::prelude::*;
    /// # #[derive(Debug, serde::Serialize, serde::Deserialize, Query)]
    /// # #[query("Shop.Price", answer = u32)]
    /// # struct Price(String);
    /// struct Shop;
    /// impl Service for Shop {
    ///     fn start(cx: &mut Cx<Self>) -> ServiceResult {
    ///         cx.subscribe_query(|cx, _: &Intent<Price>, ticket| {
    ///             cx.after(Duration::from_secs(1), move |cx| Ok(cx.sessions().reply(ticket, &25)?));
    ///         });
    ///         Ok(())
    ///     }
    /// }
    ///
    /// let bridge = Bridge::default().query::<Price>().in_memory();
    /// let mut game = TestKernel::boot(Kernel::builder().service(bridge).service(Shop))?;
    /// let red = game.join("red")?;
    /// assert!(game.query(red, Price("sword".into())).is_err(), "there is no answer yet");
    /// game.advance(Duration::from_secs(2));
    /// assert_eq!(game.reply_to::<Price>(red)?, 25);
    /// # Ok::<(), ServiceError>(())
    /// ```
    fn subscribe_query<T: Query, R: Outcome>(
        &mut self,
        handler: impl Fn(&mut Cx<'_, S>, &Intent<T>, Ticket<T>) -> R + 'static,
    ) -> Connection;
}

impl<S: 'static> Intents<S> for Cx<'_, S> {
    #[track_caller]
    fn on_intent<T: Command, R: Outcome>(
        &mut self,
        method: impl Fn(&mut S, &mut Io, &Intent<T>) -> R + 'static,
    ) -> Connection {
        self.subscribe_intent(move |cx, intent| {
            let (service, mut io) = cx.split();
            method(service, &mut io, intent)
        })
    }

    #[track_caller]
    fn subscribe_intent<T: Command, R: Outcome>(
        &mut self,
        handler: impl Fn(&mut Cx<'_, S>, &Intent<T>) -> R + 'static,
    ) -> Connection {
        add_handler(self, false, move |cx, intent| handler(cx, intent).into_result())
    }

    #[track_caller]
    fn on_query<T: Query>(
        &mut self,
        method: impl Fn(&mut S, &mut Io, &Intent<T>) -> ServiceResult<T::Reply> + 'static,
    ) -> Connection {
        self.subscribe_query(move |cx, intent, ticket| {
            let (service, mut io) = cx.split();
            let reply = method(service, &mut io, intent)?;
            ServiceResult::Ok(io.sessions.reply(ticket, &reply)?)
        })
    }

    #[track_caller]
    fn subscribe_query<T: Query, R: Outcome>(
        &mut self,
        handler: impl Fn(&mut Cx<'_, S>, &Intent<T>, Ticket<T>) -> R + 'static,
    ) -> Connection {
        add_handler(self, true, move |cx, intent| handler(cx, intent, intent.ticket()).into_result())
    }
}

/// What is known of a handler, beside its code.
struct Handler {
    caller: Caller,
    answers: bool,
}

#[track_caller]
fn add_handler<S: 'static, T: Command>(
    cx: &mut Cx<'_, S>,
    answers: bool,
    code: impl Fn(&mut Cx<'_, S>, &Intent<T>) -> ServiceResult + 'static,
) -> Connection {
    let handler = Handler { caller: Caller::new(Some(cx.service_name()), Location::caller()), answers };
    let connection = cx.subscribe(move |cx, intent: &Intent<T>| {
        handler.take(intent)?;
        let outcome = catch(|| {
            handler.check_kind(intent)?;
            code(cx, intent)
        });
        let Err(error) = outcome.unwrap_or_else(|panic| Err(panic.into())) else { return Ok(()) };
        match error.into_denied() {
            Ok(denied) => {
                refuse_ticket(cx.sessions(), &intent.ticket(), &denial(&denied));
                // It is no fault, and lets an inspector show the refusal.
                Err(denied.into())
            }
            Err(error) => {
                refuse_ticket(cx.sessions(), &intent.ticket(), &failure());
                Err(error)
            }
        }
    });
    wiring_check::check_handler(cx, T::NAME, connection, answers);
    connection
}

impl Handler {
    /// Fails if another handler has taken the intent, so that nothing is carried out twice.
    #[inline]
    fn take<T: Command>(&self, intent: &Intent<T>) -> ServiceResult {
        if let Some(first) = intent.handler.get() {
            return Err(wiring_check::two_handlers(T::NAME, first.location(), self.caller.location()).into());
        }
        intent.handler.get_or_init(|| self.caller.clone());
        if self.answers {
            intent.is_query.set(true);
        }
        Ok(())
    }

    #[inline]
    fn check_kind<T: Command>(&self, intent: &Intent<T>) -> ServiceResult {
        if (T::IS_QUERY || intent.is_query.get()) && !self.answers {
            return Err(wiring_check::unanswerable(T::NAME, self.caller.location()).into());
        }
        Ok(())
    }
}
