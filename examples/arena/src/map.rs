//! The map, and what can be seen on it. A length of 1 is about a pixel on a laptop.

use std::sync::LazyLock;

use playkernel::Dice;

use crate::entities::{Layout, Wall};

pub const WIDTH: u16 = 2000;
pub const HEIGHT: u16 = 1400;
pub const SIGHT: u16 = 620;
/// A fighter's.
pub const RADIUS: f64 = 18.0;

/// The top left quarter, as left, top, right and bottom. The other three mirror it, so that no corner is better.
const QUARTER_WALLS: [[f64; 4]; 9] = [
    [200.0, 200.0, 440.0, 240.0],
    [200.0, 240.0, 240.0, 400.0],
    [560.0, 120.0, 640.0, 200.0],
    [440.0, 420.0, 520.0, 500.0],
    [120.0, 560.0, 320.0, 600.0],
    [760.0, 480.0, 880.0, 520.0],
    [760.0, 520.0, 800.0, 600.0],
    [880.0, 240.0, 1000.0, 280.0],
    [540.0, 620.0, 580.0, 700.0],
];
const QUARTER_SPAWNS: [[f64; 2]; 4] = [[100.0, 100.0], [320.0, 320.0], [820.0, 120.0], [660.0, 400.0]];

pub static WALLS: LazyLock<Vec<Wall>> = LazyLock::new(|| {
    let mut walls = Vec::new();
    for [left, top, right, bottom] in QUARTER_WALLS {
        for (a, b) in mirrored(left, top).into_iter().zip(mirrored(right, bottom)) {
            walls.push(Wall { left: a.x.min(b.x), top: a.y.min(b.y), right: a.x.max(b.x), bottom: a.y.max(b.y) });
        }
    }
    walls
});

fn mirrored(x: f64, y: f64) -> [Point; 4] {
    let far_x = f64::from(WIDTH) - x;
    let far_y = f64::from(HEIGHT) - y;
    [Point { x, y }, Point { x: far_x, y }, Point { x, y: far_y }, Point { x: far_x, y: far_y }]
}

pub fn layout() -> Layout {
    Layout { width: WIDTH, height: HEIGHT, sight: SIGHT, walls: WALLS.clone() }
}

pub fn spawns() -> impl Iterator<Item = Point> {
    QUARTER_SPAWNS.into_iter().flat_map(|[x, y]| mirrored(x, y))
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Point {
    pub x: f64,
    pub y: f64,
}

impl Point {
    pub fn distance_to(self, other: Point) -> f64 {
        (other.x - self.x).hypot(other.y - self.y)
    }

    pub fn heading_to(self, other: Point) -> f64 {
        (other.y - self.y).atan2(other.x - self.x)
    }

    pub fn moved(self, heading: f64, distance: f64) -> Point {
        Point { x: self.x + heading.cos() * distance, y: self.y + heading.sin() * distance }
    }

    pub fn is_on_map(self) -> bool {
        (0.0..f64::from(WIDTH)).contains(&self.x) && (0.0..f64::from(HEIGHT)).contains(&self.y)
    }
}

impl Wall {
    /// The point of this wall that is nearest to another.
    pub fn nearest(&self, to: Point) -> Point {
        Point { x: to.x.clamp(self.left, self.right), y: to.y.clamp(self.top, self.bottom) }
    }

    fn blocks(&self, from: Point, to: Point) -> bool {
        let is_beside = from.x.max(to.x) < self.left || from.x.min(to.x) > self.right;
        let is_above_or_below = from.y.max(to.y) < self.top || from.y.min(to.y) > self.bottom;
        if is_beside || is_above_or_below {
            return false;
        }
        // The line misses only if all four corners are on one side of it.
        let side = |x: f64, y: f64| (to.x - from.x) * (y - from.y) - (to.y - from.y) * (x - from.x);
        let sides = [
            side(self.left, self.top),
            side(self.right, self.top),
            side(self.left, self.bottom),
            side(self.right, self.bottom),
        ];
        sides.iter().any(|&side| side <= 0.0) && sides.iter().any(|&side| side >= 0.0)
    }
}

/// Whether no wall stands between two points.
pub fn is_clear(from: Point, to: Point) -> bool {
    !WALLS.iter().any(|wall| wall.blocks(from, to))
}

/// Whether a fighter's middle or either shoulder shows, so that one who can be hit can also be seen.
pub fn is_exposed(eye: Point, fighter: Point) -> bool {
    if is_clear(eye, fighter) {
        return true;
    }
    let across = eye.heading_to(fighter) + std::f64::consts::FRAC_PI_2;
    is_clear(eye, fighter.moved(across, RADIUS)) || is_clear(eye, fighter.moved(across, -RADIUS))
}

/// A place where a fighter could stand.
pub fn random_place(dice: &mut Dice) -> Point {
    loop {
        let x = dice.range(40..WIDTH - 40);
        let y = dice.range(40..HEIGHT - 40);
        let place = Point { x: x.into(), y: y.into() };
        if WALLS.iter().all(|wall| wall.nearest(place).distance_to(place) > 2.0 * RADIUS) {
            return place;
        }
    }
}
