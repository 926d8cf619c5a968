//! A schedule in a terminal: a bar for each step, and then a lane for each resource.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::pictures::{Row, column_width, pad};
use crate::schedule::Slot;
use crate::time::Millis;

const WIDTH: usize = 48;

pub(super) fn draw(rows: &[Row], origin: Millis) -> String {
    let from = rows.iter().map(|row| row.slot.start.0).min().unwrap_or(0);
    let to = rows.iter().map(|row| row.slot.end().0).max().unwrap_or(0);
    let column =
        |time: Millis| (((time.0 - from) as f64 / (to - from).max(1) as f64) * WIDTH as f64).round() as usize;
    let paint = |lane: &mut [char; WIDTH], slot: &Slot, ink: char| {
        let start = column(slot.start).min(WIDTH - 1);
        lane[start..column(slot.end()).max(start + 1)].fill(if slot.duration.0 == 0 { '◆' } else { ink });
    };
    let at = |time: i64| Millis(origin.0 + time);

    let (mut lines, mut lanes) = (Vec::new(), BTreeMap::new());
    for (index, Row { label, slot, resources }) in rows.iter().enumerate() {
        let mut bar = [' '; WIDTH];
        paint(&mut bar, slot, '█');
        lines.push((
            format!("{index}. {label}"),
            bar,
            format!(" {} – {}", at(slot.start.0), at(slot.end().0)),
        ));
        for resource in resources {
            let (lane, count) = lanes.entry(resource).or_insert(([' '; WIDTH], 0));
            // Two inks keep neighbouring steps apart.
            paint(lane, slot, ['█', '▒'][*count % 2]);
            *count += 1;
        }
    }
    lines.extend(lanes.into_iter().map(|(resource, (lane, _))| (resource.clone(), lane, String::new())));

    let margin = column_width(lines.iter().map(|(label, ..)| &label[..]));
    let mut out = format!(
        "{}  {}{}\n",
        pad("", margin),
        pad(&at(from).to_string(), WIDTH / 2),
        format_args!("{:>1$}", at(to), WIDTH / 2)
    );
    for (index, (label, bar, times)) in lines.iter().enumerate() {
        let _ = writeln!(
            out,
            "{}{} │{}│{times}",
            if index == rows.len() { "\n" } else { "" },
            pad(label, margin),
            String::from_iter(bar)
        );
    }
    out
}
