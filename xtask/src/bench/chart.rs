//! The chart of `docs/performance.md`: a bar for each group's mean ratio, and a dot for each row.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use super::table::geometric_mean;

const LABEL_WIDTH: f64 = 200.0;
const WIDTH_OF_1X: f64 = 110.0;
/// Dots beyond this ratio are drawn at it.
const HIGHEST: f64 = 5.0;
const TOP: usize = 50;
const ROW_HEIGHT: usize = 22;

pub struct Bar {
    pub name: &'static str,
    pub ratios: Vec<f64>,
}

pub fn draw(path: &Path, bars: &[Bar]) -> Result<()> {
    fs::write(path, svg(bars)?).with_context(|| format!("cannot write {}", path.display()))
}

fn svg(bars: &[Bar]) -> Result<String> {
    let x = |ratio: f64| (LABEL_WIDTH + ratio.min(HIGHEST) * WIDTH_OF_1X).round();
    let (width, bottom) = (x(HIGHEST) + 70.0, TOP + bars.len() * ROW_HEIGHT);
    let mut out = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{width}' height='{}' \
         font-family='sans-serif' font-size='13'>\n\
         <rect width='100%' height='100%' fill='white'/>\n\
         <text x='10' y='20'>Our rate over the faster peer's: each group's geometric mean, and its \
         rows</text>\n",
        bottom + 10
    );
    for ratio in 1..=HIGHEST as u8 {
        let (x, shade) = (x(ratio.into()), if ratio == 1 { "#333" } else { "#ddd" });
        writeln!(out, "<path d='M{x} {TOP}V{bottom}' stroke='{shade}'/>")?;
        writeln!(out, "<text x='{x}' y='{}' text-anchor='middle'>{ratio}x</text>", TOP - 6)?;
    }
    for (row, Bar { name, ratios }) in bars.iter().enumerate() {
        let (y, mean) = (TOP + row * ROW_HEIGHT + ROW_HEIGHT / 2, geometric_mean(ratios));
        writeln!(out, "<text x='10' y='{}'>{name}</text>", y + 4)?;
        writeln!(
            out,
            "<path d='M{} {y}H{}' stroke='#e34234' stroke-opacity='.7' stroke-width='14'/>",
            x(0.0),
            x(mean)
        )?;
        for &ratio in ratios {
            writeln!(out, "<circle cx='{}' cy='{y}' r='2.5' fill-opacity='.6'/>", x(ratio))?;
        }
        writeln!(out, "<text x='{}' y='{}'>{mean:.2}x</text>", x(HIGHEST) + 15.0, y + 4)?;
    }
    Ok(out + "</svg>\n")
}
