//! Applies a player's own inputs at once, and again on top of each frame until the server has applied them too.

use std::collections::VecDeque;
use std::time::Duration;

use super::{Mirror, MismatchError};
use crate::cursor::{Slots, Values};
use crate::entity::Replicate;
use crate::history::blend;
use crate::wire::layout::{Layout, Part, Slot};

/// With this much unanswered, the link is down, and the entity waits for it.
const LONGEST_LEAD: Duration = Duration::from_secs(3);
/// More than that holds at any sensible tick rate.
pub(super) const MAX_PENDING: usize = 1024;
/// After a pause of the program, no more steps than this are made up.
const MAX_STEPS_AT_ONCE: u32 = 5;
/// A wrong guess is put right by about two thirds in this time.
const CORRECTION_TIME: Duration = Duration::from_millis(100);

/// Predicts the `T` that this player owns, from inputs of the type `I`.
///
/// In each drawn frame, send an input for each step that is due, and then draw:
///
/// ```no_run
/// # use std::time::Duration;
/// # use playkernel::prelude::*;
/// # use playkernel_bridge::{client::Client, prelude::*};
/// # use playkernel_state::{Mirror, Predictor, Replicate};
/// # #[derive(Clone, Replicate)]
/// # #[replicate("Runner")]
/// # struct Runner { #[step(0.01)] x: f32 }
/// # #[derive(Clone, Debug, serde::Serialize, serde::Deserialize, Command)]
/// # #[command("Run")]
/// # struct Run(f32);
/// # async fn frame(client: &mut Client, mirror: &Mirror, now: Duration, input: Run) -> ServiceResult {
/// let mut predictor = Predictor::new(|runner: &mut Runner, run: &Run| runner.x += run.0);
/// while predictor.take_step(mirror, now) {
///     predictor.push(client.send(&input).await?, input.clone());
/// }
/// let me = predictor.predict(mirror, &input, now)?;
/// # Ok(())
/// # }
/// ```
pub struct Predictor<T, I> {
    step: fn(&mut T, &I),
    layout: Layout,
    owned_layout: Layout,
    /// The inputs that the server may not have applied, each with the id of its intent.
    pending: VecDeque<(u64, I)>,
    next_step: Duration,
    guess: Option<Guess<T>>,
    resets: u64,
}

struct Guess<T> {
    /// With every pending input applied.
    value: T,
    /// The mirror's frame that it rests on, until one of its inputs is refused.
    frame: Option<u64>,
    /// The entity's id, and when it was last placed.
    placing: (u64, Duration),
    /// How far each number is drawn from the guess, as of `error_at`.
    error: Vec<f64>,
    error_at: Duration,
}

impl<T: Replicate + Clone, I> Predictor<T, I> {
    /// Makes a predictor. `step` must do to an entity just what the server does with one input.
    pub fn new(step: fn(&mut T, &I)) -> Self {
        let schema = T::schema();
        Self {
            step,
            layout: Layout::of_fields(&schema.fields),
            owned_layout: Layout::of_fields(&schema.owned),
            pending: VecDeque::new(),
            next_step: Duration::ZERO,
            guess: None,
            resets: 0,
        }
    }

    /// Whether an input is due. If so, send one and [`push`](Self::push) it, and ask again.
    pub fn take_step(&mut self, mirror: &Mirror, now: Duration) -> bool {
        self.forget_applied(mirror);
        // A step that cannot be sent stays due, so the entity stands still at its end.
        let waiting = self.pending.len();
        let is_full = waiting >= MAX_PENDING || mirror.step * waiting as u32 >= LONGEST_LEAD;
        if mirror.step.is_zero() || now < self.next_step || is_full {
            return false;
        }
        let is_first = self.next_step.is_zero();
        if is_first || now > self.next_step + mirror.step * MAX_STEPS_AT_ONCE {
            self.next_step = now;
        }
        self.next_step += mirror.step;
        true
    }

    /// Applies an input that has been sent as the intent `id`. An id of 0, for one that was dropped, is ignored.
    pub fn push(&mut self, id: u64, input: I) {
        if id == 0 {
            return;
        }
        if let Some(guess) = &mut self.guess {
            (self.step)(&mut guess.value, &input);
        }
        self.pending.push_back((id, input));
    }

    /// The entity as it should be drawn at `now`, part of the way into a step with `input`. It is `None` if there is none.
    ///
    /// # Errors
    ///
    /// The server's type of that name is not this one.
    pub fn predict(&mut self, mirror: &Mirror, input: &I, now: Duration) -> Result<Option<T>, MismatchError> {
        self.forget_applied(mirror);
        if self.guess.as_ref().is_none_or(|guess| guess.frame != Some(mirror.frames)) {
            self.guess = self.guess_again(mirror, now)?;
        }
        let Some(guess) = &self.guess else { return Ok(None) };
        let mut next = guess.value.clone();
        (self.step)(&mut next, input);
        let (mut drawn, owned) = self.flatten(&guess.value);
        let (ahead, _) = self.flatten(&next);
        let fraction = 1.0 - self.next_step.saturating_sub(now).div_duration_f64(mirror.step).min(1.0);
        let fading = guess.fading(now);
        for (index, number) in drawn.numbers.iter_mut().enumerate() {
            let slot = self.layout.slots[index];
            // An aim follows the pointer at once.
            let fraction = if let Slot::Angle(_) = slot { 1.0 } else { fraction };
            *number = blend(slot, *number, ahead.numbers[index], fraction);
            *number = number.saturating_add((guess.error[index] * fading).round() as i32);
        }
        Ok(Some(T::load(&mut Values::new(drawn.contents()), Some(&mut Values::new(owned.contents())))))
    }

    fn forget_applied(&mut self, mirror: &Mirror) {
        if std::mem::replace(&mut self.resets, mirror.resets) != mirror.resets {
            self.pending.clear();
            self.guess = None;
        }
        while self.pending.pop_front_if(|(id, _)| *id <= mirror.last_input).is_some() {}
        let waiting = self.pending.len();
        self.pending.retain(|(id, _)| !mirror.refused.contains(id));
        if let Some(guess) = &mut self.guess
            && self.pending.len() < waiting
        {
            guess.frame = None;
        }
    }

    fn guess_again(&self, mirror: &Mirror, now: Duration) -> Result<Option<Guess<T>>, MismatchError> {
        let Some((id, entity)) = mirror.entities::<T>()?.find(|(_, entity)| entity.owned.is_some()) else {
            return Ok(None);
        };
        let mut value = entity.load();
        for (_, input) in &self.pending {
            (self.step)(&mut value, input);
        }
        let placing = (id, entity.placed_at);
        let mut error = vec![0.0; self.layout.slots.len()];
        if let Some(old) = self.guess.as_ref().filter(|old| old.placing == placing) {
            let (before, _) = self.flatten(&old.value);
            let (after, _) = self.flatten(&value);
            for (index, slot) in self.layout.slots.iter().enumerate() {
                if let Slot::Stepped(_) = slot {
                    let shift = f64::from(before.numbers[index]) - f64::from(after.numbers[index]);
                    error[index] = old.error[index] * old.fading(now) + shift;
                }
            }
        }
        Ok(Some(Guess { value, frame: Some(mirror.frames), placing, error, error_at: now }))
    }

    /// Gives its fields, and its owner's.
    fn flatten(&self, value: &T) -> (Part, Part) {
        let mut fields = Part::default();
        let mut owned = Part::default();
        value.store(
            &mut Slots::new(fields.push_item(&self.layout)),
            &mut Slots::new(owned.push_item(&self.owned_layout)),
        );
        (fields, owned)
    }
}

impl<T> Guess<T> {
    fn fading(&self, now: Duration) -> f64 {
        (-now.saturating_sub(self.error_at).div_duration_f64(CORRECTION_TIME)).exp()
    }
}
