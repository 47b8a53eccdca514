//! Bar charts for the docs.

use std::path::Path;

use anyhow::Result;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

const COLOURS: [RGBColor; 4] = [
    RGBColor(140, 140, 140),
    RGBColor(0, 114, 178),
    RGBColor(86, 180, 233),
    RGBColor(0, 158, 115),
];
const ROW: i32 = 22;
const LABELS: i32 = 250;
const BARS: f64 = 400.0;

/// A heading, and bars that share a scale starting at zero. Each has a label, a value and a caption.
pub struct Panel {
    pub title: String,
    pub bars: Vec<(String, f64, String)>,
}

/// With `contrast`, the bars of a panel differ in colour, and the first is the grey baseline.
pub fn draw(path: &Path, panels: &[Panel], contrast: bool) -> Result<()> {
    let rows: usize = panels.iter().map(|panel| panel.bars.len() + 2).sum();
    let canvas = SVGBackend::new(path, (800, rows as u32 * ROW as u32)).into_drawing_area();
    canvas.fill(&WHITE)?;
    let font = |side| TextStyle::from(("sans-serif", 17)).pos(Pos::new(side, VPos::Center));
    let mut y = ROW;
    for panel in panels {
        let bold = TextStyle::from(("sans-serif", 18, FontStyle::Bold))
            .pos(Pos::new(HPos::Left, VPos::Center));
        canvas.draw_text(&panel.title, &bold, (12, y))?;
        let longest = panel
            .bars
            .iter()
            .map(|(_, value, _)| *value)
            .fold(f64::MIN_POSITIVE, f64::max);
        for (index, (label, value, caption)) in panel.bars.iter().enumerate() {
            y += ROW;
            let end = LABELS + (value / longest * BARS) as i32;
            let colour = COLOURS[if contrast { index % COLOURS.len() } else { 1 }];
            canvas.draw_text(label, &font(HPos::Right), (LABELS - 8, y))?;
            canvas.draw(&Rectangle::new(
                [(LABELS, y - 8), (end, y + 8)],
                colour.filled(),
            ))?;
            canvas.draw_text(caption, &font(HPos::Left), (end + 8, y))?;
        }
        y += 2 * ROW;
    }
    Ok(canvas.present()?)
}
