//! The dungeon and the world: walkers that move by a seeded rule.

use std::collections::BTreeSet;
use std::f64::consts::TAU;

use fastrand::Rng;

use crate::heading::to_heading;
use crate::script::{Script, Sight, Snapshot, Tick, Walker};

pub const TICKS: usize = 100;
pub const WARM_UP: usize = 20;
/// In centimetres, as are all lengths here.
const RADIUS: u32 = 4000;

/// Some bodies on a square of ground. Each crowd has its own dice, so adding one changes nothing in another.
struct Crowd {
    bodies: Vec<Body>,
    walking: usize,
    west: f64,
    side: f64,
    dice: Rng,
}

struct Body {
    x: f64,
    y: f64,
    heading: f64,
    speed: f64,
    health: u8,
}

impl Body {
    fn set_course(&mut self, dice: &mut Rng) {
        self.heading = dice.f64() * TAU;
        self.speed = 10.0 + dice.f64() * 20.0;
    }

    fn step(&mut self, side: f64, dice: &mut Rng) {
        self.heading += 0.1 * normal(dice);
        if dice.f64() < 0.05 {
            self.set_course(dice);
        }
        if dice.f64() < 0.02 {
            self.health = self.health.checked_sub(dice.u8(1..=10)).unwrap_or(100);
        }
        let x = self.x + self.speed * self.heading.cos();
        let y = self.y + self.speed * self.heading.sin();
        self.x = x.clamp(0.0, side);
        self.y = y.clamp(0.0, side);
        if self.x != x || self.y != y {
            self.heading += TAU / 2.0;
        }
    }
}

/// Box and Muller's method.
fn normal(dice: &mut Rng) -> f64 {
    let radius = (-2.0 * (1.0 - dice.f64()).ln()).sqrt();
    radius * (TAU * dice.f64()).cos()
}

impl Crowd {
    fn new(seed: u64, count: usize, walking: usize, side: f64) -> Self {
        let mut dice = Rng::with_seed(seed);
        let mut bodies = Vec::new();
        for _ in 0..count {
            let mut body = Body { x: dice.f64() * side, y: dice.f64() * side, heading: 0.0, speed: 0.0, health: 100 };
            body.set_course(&mut dice);
            bodies.push(body);
        }
        Self { bodies, walking, west: 0.0, side, dice }
    }

    fn step(&mut self) {
        for body in &mut self.bodies[..self.walking] {
            body.step(self.side, &mut self.dice);
        }
    }

    fn walkers(&self) -> impl Iterator<Item = Walker> {
        self.bodies.iter().map(|body| Walker {
            x: (self.west + body.x).round() as u32,
            y: body.y.round() as u32,
            heading: to_heading(body.heading),
            health: body.health,
        })
    }
}

/// 300 walkers on 100 × 100 m, all seen by four players. A `scale` above 1 adds bodies that never change.
pub fn dungeon(scale: usize) -> Script {
    let walking = Crowd::new(0, 300, 300, 10_000.0);
    let standing = Crowd::new(1, 300 * (scale - 1), 0, 10_000.0);
    record(vec![walking, standing], 4, None)
}

/// 10,000 bodies on 500 × 500 m, half of them walking, with 200 viewers. A `scale` above 1 adds more such squares,
/// which nobody sees.
pub fn world(scale: usize) -> Script {
    let mut crowds = Vec::new();
    for number in 0..scale {
        let mut crowd = Crowd::new(number as u64, 10_000, 5000, 50_000.0);
        crowd.west = number as f64 * (crowd.side + 2.0 * f64::from(RADIUS));
        crowds.push(crowd);
    }
    record(crowds, 200, Some(RADIUS))
}

/// The first walkers of the first crowd are the viewers.
fn record(mut crowds: Vec<Crowd>, viewers: usize, radius: Option<u32>) -> Script {
    let mut ticks = Vec::new();
    let mut walkers: Vec<Walker> = Vec::new();
    let mut seen = vec![BTreeSet::new(); viewers];
    for _ in 0..TICKS {
        for crowd in &mut crowds {
            crowd.step();
        }
        let before = std::mem::replace(&mut walkers, crowds.iter().flat_map(Crowd::walkers).collect());
        let mut tick = Tick::default();
        for (id, &walker) in (0..).zip(&walkers) {
            match before.get(id as usize) {
                None => tick.walkers.added.push((id, walker)),
                Some(&old) if old != walker => tick.walkers.changed.push((id, walker)),
                Some(_) => {}
            }
        }
        if let Some(radius) = radius {
            let neighbors = &walkers[..crowds[0].bodies.len()];
            for (viewer, seen) in walkers.iter().zip(&mut seen) {
                tick.sights.push(look(viewer, radius, neighbors, seen));
            }
        }
        ticks.push(tick);
    }
    let walkers = (0..).zip(walkers).filter(|(id, _)| radius.is_none() || seen[0].contains(id)).collect();
    let expected = Snapshot { walkers, ..Snapshot::default() };
    Script { viewers, radius: radius.map(|radius| radius as f32), warm_up: WARM_UP, ticks, expected }
}

/// Brings `seen` up to date, and gives the difference.
fn look(viewer: &Walker, radius: u32, walkers: &[Walker], seen: &mut BTreeSet<u32>) -> Sight {
    let square = |length: u32| u64::from(length).pow(2);
    let is_near =
        |other: &Walker| square(other.x.abs_diff(viewer.x)) + square(other.y.abs_diff(viewer.y)) <= square(radius);
    let near: BTreeSet<u32> = (0..).zip(walkers).filter(|(_, other)| is_near(other)).map(|(id, _)| id).collect();
    let sight = Sight {
        center: [viewer.x as f32, viewer.y as f32],
        entered: near.difference(seen).copied().collect(),
        left: seen.difference(&near).copied().collect(),
    };
    *seen = near;
    sight
}
