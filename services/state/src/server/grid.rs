//! Finds the entities near a point. It is sorted afresh for each frame, which is quicker than following each move.

use super::table::Table;

pub(super) type Point = [f64; 3];

/// What one player can see.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Sight {
    pub(super) center: Point,
    pub(super) radius: f64,
}

impl Sight {
    #[inline(always)]
    pub(super) fn squared_distance(&self, [x, y, z]: Point) -> f64 {
        let [center_x, center_y, center_z] = self.center;
        (x - center_x).powi(2) + (y - center_y).powi(2) + (z - center_z).powi(2)
    }

    #[inline(always)]
    pub(super) fn reaches(&self, point: Point) -> bool {
        self.squared_distance(point) <= self.radius * self.radius
    }
}

/// One axis of the grid.
#[derive(Default)]
struct Axis {
    /// Which coordinate it follows.
    dimension: usize,
    start: f64,
    cells_per_unit: f64,
    cells: usize,
}

impl Axis {
    #[inline(always)]
    fn cell(&self, coordinate: f64) -> usize {
        (((coordinate - self.start) * self.cells_per_unit) as u32 as usize).min(self.cells - 1)
    }
}

#[derive(Default)]
pub(super) struct Grid {
    /// By row. A free row's is NaN, which no sight reaches.
    pub(super) points: Vec<Point>,
    /// If not, a search looks at every point.
    is_sorted: bool,
    axes: [Axis; 2],
    /// Where in `entries` each cell begins, and then where the last ends.
    starts: Vec<u32>,
    entries: Vec<(Point, u32)>,
    cell_of_row: Vec<u32>,
}

impl Grid {
    pub(super) fn rebuild(&mut self, table: &Table, searches: usize) {
        // Sorting costs about as much as looking at every point this often, and gains nothing for this few.
        const FEW_SEARCHES: usize = 8;
        const FEW_POINTS: usize = 32;

        self.read_points(table);
        self.is_sorted = searches > FEW_SEARCHES && self.points.len() > FEW_POINTS;
        if self.is_sorted {
            self.sort(table);
        }
    }

    fn sort(&mut self, table: &Table) {
        self.choose_axes(table);
        let [columns, lines] = &self.axes;
        let cells = columns.cells * lines.cells;
        self.starts.clear();
        // Free rows go in one cell more, which no search reaches.
        self.starts.resize(cells + 2, 0);
        self.cell_of_row.clear();
        for (row, point) in table.rows.iter().zip(&self.points) {
            let mut cell = cells;
            if row.serial != 0 {
                cell = lines.cell(point[lines.dimension]) * columns.cells + columns.cell(point[columns.dimension]);
            }
            self.starts[cell] += 1;
            self.cell_of_row.push(cell as u32);
        }
        for cell in 1..self.starts.len() {
            self.starts[cell] += self.starts[cell - 1];
        }
        self.entries.resize(self.points.len(), Default::default());
        for (row, (&cell, &point)) in self.cell_of_row.iter().zip(&self.points).enumerate() {
            let start = &mut self.starts[cell as usize];
            *start -= 1;
            self.entries[*start as usize] = (point, row as u32);
        }
    }

    /// Calls `visit` with each row that `sight` reaches.
    #[inline]
    pub(super) fn search(&self, sight: &Sight, mut visit: impl FnMut(u32)) {
        if !self.is_sorted {
            for (row, &point) in self.points.iter().enumerate() {
                if sight.reaches(point) {
                    visit(row as u32);
                }
            }
            return;
        }
        let [columns, lines] = &self.axes;
        let span = |axis: &Axis| {
            let center = sight.center[axis.dimension];
            // An endless sight on an axis with no extent would make a NaN.
            let radius = sight.radius.min(f64::MAX / 4.0);
            axis.cell(center - radius)..axis.cell(center + radius) + 1
        };
        let across = span(columns);
        for line in span(lines) {
            let start = self.starts[line * columns.cells + across.start] as usize;
            let end = self.starts[line * columns.cells + across.end] as usize;
            for &(point, row) in &self.entries[start..end] {
                if sight.reaches(point) {
                    visit(row);
                }
            }
        }
    }

    fn read_points(&mut self, table: &Table) {
        self.points.clear();
        self.points.extend(table.rows.iter().enumerate().map(|(index, row)| {
            if row.serial == 0 {
                return [f64::NAN; 3];
            }
            let numbers = table.fields.sent(index).numbers;
            let mut point = Point::default();
            for (coordinate, &(slot, step)) in point.iter_mut().zip(&table.position) {
                *coordinate = f64::from(numbers[slot]) * step;
            }
            point
        }));
    }

    /// The grid lies along the two longest sides of the box around the entities, with a few of them to a cell.
    fn choose_axes(&mut self, table: &Table) {
        const ENTITIES_PER_CELL: usize = 4;

        let mut low = [f64::MAX; 3];
        let mut high = [f64::MIN; 3];
        for (_, point) in table.rows.iter().zip(&self.points).filter(|(row, _)| row.serial != 0) {
            for dimension in 0..3 {
                low[dimension] = if point[dimension] < low[dimension] { point[dimension] } else { low[dimension] };
                high[dimension] = if point[dimension] > high[dimension] { point[dimension] } else { high[dimension] };
            }
        }
        let extent = |dimension: usize| high[dimension] - low[dimension];
        let mut dimensions = [0, 1, 2];
        dimensions.sort_by(|&a, &b| extent(b).total_cmp(&extent(a)));
        let cells = (self.points.len() / ENTITIES_PER_CELL).isqrt().max(1);
        for (axis, dimension) in self.axes.iter_mut().zip(dimensions) {
            let cells_per_unit = if extent(dimension) > 0.0 { cells as f64 / extent(dimension) } else { 0.0 };
            *axis = Axis { dimension, start: low[dimension], cells_per_unit, cells };
        }
    }
}
