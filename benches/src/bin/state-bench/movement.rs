//! Reads a user's file of movement: CSV with the columns `tick`, `body`, `x` and `y`, in metres.
//!
//! The rows may come in any order. A body with no row in a tick is absent from it.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;

use playkernel::prelude::*;

use crate::recorder::Recorder;
use crate::script::{Point, Script, Snapshot, Tick};

const COLUMNS: [&str; 4] = ["tick", "body", "x", "y"];

struct Row {
    line: u64,
    tick: u64,
    body: String,
    centimetres: [f64; 2],
}

pub fn read(path: &str) -> ServiceResult<Script> {
    read_rows(path).and_then(|rows| to_script(&rows)).map_err(|error| format!("{path}: {error}").into())
}

/// Spreadsheets also save with semicolons or tabs.
fn open(path: &str) -> csv::Result<csv::Reader<File>> {
    let open_with =
        |delimiter| csv::ReaderBuilder::new().delimiter(delimiter).trim(csv::Trim::All).flexible(true).from_path(path);
    for delimiter in [b';', b'\t'] {
        let mut reader = open_with(delimiter)?;
        if reader.headers()?.len() >= COLUMNS.len() {
            return Ok(reader);
        }
    }
    open_with(b',')
}

fn read_rows(path: &str) -> ServiceResult<Vec<Row>> {
    let mut reader = open(path)?;
    let header = reader.headers()?.clone();
    let mut places = [0; 4];
    for (place, name) in places.iter_mut().zip(COLUMNS) {
        *place = find_column(&header, name)?;
    }
    let mut rows = Vec::new();
    for record in reader.records() {
        let record = record?;
        if record.iter().all(str::is_empty) {
            continue;
        }
        let line = record.position().map_or(0, csv::Position::line);
        let has_extra_values = record.iter().skip(header.len()).any(|value| !value.is_empty());
        if has_extra_values {
            return Err(format!("line {line} has more values than the header; write numbers like 1234.5").into());
        }
        let values = places.map(|place| record.get(place).unwrap_or_default());
        rows.push(parse_row(line, values).map_err(|error| format!("line {line}: {error}"))?);
    }
    Ok(rows)
}

fn find_column(header: &csv::StringRecord, name: &str) -> ServiceResult<usize> {
    let places: Vec<_> = (0..header.len()).filter(|&place| header[place].eq_ignore_ascii_case(name)).collect();
    if places.len() != 1 {
        let names = Vec::from_iter(header);
        let mend = "begin the file with `tick,body,x,y`, and save it as UTF-8";
        return Err(format!("the first line needs one column called `{name}`, but has {names:?}; {mend}").into());
    }
    Ok(places[0])
}

fn parse_row(line: u64, [tick, body, x, y]: [&str; 4]) -> ServiceResult<Row> {
    let tick = tick.parse().map_err(|_| format!("`tick` is {tick:?}, but must be a whole number, like 12"))?;
    if body.is_empty() {
        return Err("`body` is empty; give each body a name or a number".into());
    }
    Ok(Row { line, tick, body: body.into(), centimetres: [parse_length("x", x)?, parse_length("y", y)?] })
}

fn parse_length(name: &str, text: &str) -> ServiceResult<f64> {
    match text.parse::<f64>() {
        Ok(metres) if metres.is_finite() => Ok((metres * 100.0).round()),
        _ => Err(format!("`{name}` is {text:?}, but must be a number of metres, like -12.5").into()),
    }
}

fn to_script(rows: &[Row]) -> ServiceResult<Script> {
    // Measuring from the least of each lets the peers use 16 bits.
    let origin = [0, 1].map(|axis| rows.iter().map(|row| row.centimetres[axis]).fold(f64::INFINITY, f64::min));
    let mut ids = HashMap::new();
    let mut by_tick = BTreeMap::<u64, BTreeMap<u32, Point>>::new();
    for Row { line, tick, body, centimetres } in rows {
        let x = centimetres[0] - origin[0];
        let y = centimetres[1] - origin[1];
        if x.max(y) > u16::MAX.into() {
            return Err(format!("line {line} is over 655 m from another; `x` and `y` must be in metres").into());
        }
        let next_id = ids.len() as u32;
        let id = *ids.entry(body).or_insert(next_id);
        let earlier = by_tick.entry(*tick).or_default().insert(id, Point { x: x as u16, y: y as u16 });
        if earlier.is_some() {
            return Err(format!("line {line}: body {body:?} is in tick {tick} twice; remove one of the rows").into());
        }
    }
    if by_tick.len() < 2 {
        return Err(format!("it needs rows for at least two ticks, but has {}", by_tick.len()).into());
    }

    let mut recorder = Recorder::default();
    let mut ticks = Vec::new();
    for points in by_tick.into_values() {
        ticks.push(Tick { points: recorder.record(points), ..Tick::default() });
    }
    let expected = Snapshot { points: recorder.finish(), ..Snapshot::default() };
    Ok(Script { viewers: 1, radius: None, warm_up: 1, ticks, expected })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_text(text: &str) -> ServiceResult<Script> {
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(&file, text)?;
        read(&file.path().to_string_lossy())
    }

    #[test]
    fn a_spreadsheets_file_is_read_in_centimetres_from_its_corner() -> ServiceResult {
        let script = read_text("\u{feff}Body, Tick,Y,X\r\nball,1, 2.5,-1\r\n,,,\r\nball,0,2,-1.25\r\n")?;
        assert_eq!(script.ticks[0].points.added, [(0, Point { x: 0, y: 0 })]);
        assert_eq!(script.ticks[1].points.changed, [(0, Point { x: 25, y: 50 })]);
        Ok(())
    }

    #[test]
    fn a_bad_file_is_refused_with_its_cause() {
        for (text, cause) in [
            ("frame,body,x,y\n", "one column called `tick`"),
            ("tick;body;x;y\n0;a;1,5;2\n", "line 2: `x` is \"1,5\""),
            ("tick,body,x,y\n0,a,1,1\n", "at least two ticks"),
            ("tick,body,x,y\n0,a,NaN,1\n", "line 2: `x` is \"NaN\""),
            ("tick,body,x,y\n0,a,1,5,2,5\n", "line 2 has more values"),
            ("tick,body,x,y\n0,a,1,1\n0,a,2,2\n", "line 3: body \"a\" is in tick 0 twice"),
            ("tick,body,x,y\n0,a,1,1\n1,a,700,1\n", "line 3 is over 655 m"),
        ] {
            let error = read_text(text).err().expect(text).to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
