//! Finds stored data that a type does not keep.
//!
//! Whatever is stored and is missing from the next save is a suspect. Some suspects are innocent: a field with an
//! `alias` is saved under its new name, and one with `skip_serializing_if` is not saved at all. So each is altered and
//! loaded again. If that makes no difference to the value, the type never read it.

use foldhash::{HashMap, HashSet};
use rmpv::Value;

use super::leaves::{Leaf, Step, Walk, describe, digest, find};
use super::{Rounding, from_tree};

/// How many bytes may be loaded again for one part. Past that, it is enough that every stored value is saved somewhere.
const MAX_PROBED_BYTES: usize = 8 << 20;

/// Loads bytes as the type, and gives the value's fingerprint.
type Read = fn(&[u8]) -> Result<u64, String>;

pub(super) fn check(stored: Value, saved: &Value, rounding: Rounding, read: Read) -> Result<(), String> {
    if digest(&stored, rounding) == digest(saved, rounding) {
        return Ok(());
    }
    let suspects = suspects(&stored, saved, rounding);
    if suspects.is_empty() {
        return Ok(());
    }
    let mut probe = Probe { unaltered: read(&from_tree(&stored))?, tree: stored, read, probed_bytes: 0 };
    for (leaf, steps) in suspects {
        let is_dropped = match leaf {
            Leaf::Item => true,
            Leaf::Name(_) => probe.takes_any_name(&steps),
            Leaf::Value(_) => probe.ignores(&steps),
        };
        if is_dropped {
            return Err(complaint(&mut probe.tree, saved, leaf, &steps));
        }
        if probe.probed_bytes > MAX_PROBED_BYTES {
            return check_values_alone(&mut probe.tree, saved, rounding);
        }
    }
    Ok(())
}

fn check_values_alone(stored: &mut Value, saved: &Value, rounding: Rounding) -> Result<(), String> {
    let empties = [Value::Nil, Value::Array(Vec::new()), Value::Map(Vec::new()), "".into(), 0.into(), false.into()];
    let empties = empties.map(|empty| Leaf::Value(digest(&empty, rounding)));
    let mut surplus: HashMap<Leaf, i64> = HashMap::default();
    Walk::run(saved, rounding, |_, leaf, _| *surplus.entry(leaf).or_default() += 1);
    let mut missing = None;
    Walk::run(stored, rounding, |_, leaf, steps| {
        let left = surplus.entry(leaf).or_default();
        *left -= 1;
        if *left < 0 && matches!(leaf, Leaf::Value(_)) && !empties.contains(&leaf) {
            missing.get_or_insert_with(|| steps.to_vec());
        }
    });
    match missing {
        Some(steps) => Err(format!("a value such as `{}` would not be saved again", describe(stored, &steps))),
        None => Ok(()),
    }
}

/// One leaf of each sort that `saved` has fewer of.
fn suspects(stored: &Value, saved: &Value, rounding: Rounding) -> Vec<(Leaf, Vec<Step>)> {
    let mut surplus: HashMap<(u64, Leaf), i64> = HashMap::default();
    let mut saved_paths = HashSet::default();
    let mut saved_lists = HashSet::default();
    Walk::run(saved, rounding, |place, leaf, _| {
        *surplus.entry((place.path, leaf)).or_default() += 1;
        saved_paths.insert(place.path);
        if leaf == Leaf::Item {
            saved_lists.insert(place.path);
        }
    });
    Walk::run(stored, rounding, |place, leaf, _| *surplus.entry((place.path, leaf)).or_default() -= 1);

    let mut sorts = HashSet::default();
    let mut suspects = Vec::new();
    Walk::run(stored, rounding, |place, leaf, steps| {
        let is_missing = surplus[&(place.path, leaf)] < 0;
        // A list that is saved elsewhere, or as something else, is judged by its items' own leaves.
        if !is_missing || (leaf == Leaf::Item && !saved_lists.contains(&place.path)) {
            return;
        }
        // Where a whole field has moved, one of its values speaks for all.
        let has_moved = matches!(leaf, Leaf::Value(_)) && !saved_paths.contains(&place.path);
        let sort = if has_moved { None } else { Some(leaf) };
        if sorts.insert((place.path, place.variant, sort)) {
            suspects.push((leaf, steps.to_vec()));
        }
    });
    // A shorter list is last, since a suspect inside it names the cause better.
    suspects.sort_by_key(|(leaf, _)| *leaf == Leaf::Item);
    suspects
}

fn complaint(stored: &mut Value, saved: &Value, leaf: Leaf, steps: &[Step]) -> String {
    let shared = shared_steps(stored, saved, steps);
    if shared < steps.len() {
        return format!("it holds `{}`, which its type lacks", describe(stored, &steps[..=shared]));
    }
    let place = if steps.is_empty() { "it".to_owned() } else { format!("`{}`", describe(stored, steps)) };
    match leaf {
        Leaf::Item => format!("{place} holds more items than its type keeps"),
        _ => format!("{place} holds a value that its type does not keep"),
    }
}

/// How many of the steps through `stored` can be taken through `saved` too.
fn shared_steps(mut stored: &Value, mut saved: &Value, steps: &[Step]) -> usize {
    for (taken, &step) in steps.iter().enumerate() {
        match (stored, saved, step) {
            (Value::Array(old), Value::Array(new), Step::Item(index)) if index < new.len() => {
                stored = &old[index];
                saved = &new[index];
            }
            (Value::Map(old), Value::Map(new), Step::Value(index)) => {
                let Some((_, value)) = new.iter().find(|(key, _)| *key == old[index].0) else { return taken };
                stored = &old[index].1;
                saved = value;
            }
            _ => return taken,
        }
    }
    steps.len()
}

struct Probe {
    tree: Value,
    unaltered: u64,
    read: Read,
    probed_bytes: usize,
}

impl Probe {
    /// Whether some other value in this place would load just the same.
    fn ignores(&mut self, steps: &[Step]) -> bool {
        for other in neighbours(find(&mut self.tree, steps)) {
            if self.loads_the_same_with(steps, other) {
                return true;
            }
        }
        false
    }

    /// Whether the entry is kept and its key is not, as when `#[serde(other)]` catches the key.
    fn takes_any_name(&mut self, steps: &[Step]) -> bool {
        let Some((&Step::Key(index), to_map)) = steps.split_last() else { return false };
        if !self.ignores(steps) {
            return false;
        }
        let mut entries = find(&mut self.tree, to_map).as_map().cloned().unwrap_or_default();
        entries.remove(index);
        !self.loads_the_same_with(to_map, Value::Map(entries))
    }

    fn loads_the_same_with(&mut self, steps: &[Step], other: Value) -> bool {
        let original = std::mem::replace(find(&mut self.tree, steps), other);
        let bytes = from_tree(&self.tree);
        *find(&mut self.tree, steps) = original;
        self.probed_bytes += bytes.len();
        (self.read)(&bytes) == Ok(self.unaltered)
    }
}

/// Values as near to a leaf as can be, so that a type which rounds it is found out too.
fn neighbours(leaf: &Value) -> Vec<Value> {
    match leaf {
        Value::Boolean(value) => vec![Value::from(!value)],
        Value::Integer(number) => match (number.as_i64(), number.as_u64()) {
            (Some(number), _) => vec![number.wrapping_add(1).into(), number.wrapping_sub(1).into()],
            (None, number) => vec![number.map_or(0, |number| number - 1).into()],
        },
        Value::F32(number) => vec![f32::from_bits(number.to_bits() ^ 1).into()],
        Value::F64(number) => vec![f64::from_bits(number.to_bits() ^ 1).into()],
        Value::String(text) => vec![format!("{}?", text.as_str().unwrap_or_default()).into()],
        Value::Binary(bytes) => vec![[bytes.as_slice(), b"?"].concat().into()],
        Value::Nil | Value::Array(_) | Value::Map(_) | Value::Ext(..) => vec![Value::from("?")],
    }
}
