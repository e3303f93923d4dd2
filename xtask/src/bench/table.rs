//! Markdown tables that are also aligned as plain text.

use std::fmt;

pub struct Table {
    caption: String,
    /// The headings come first.
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new<'a>(caption: &str, headings: impl IntoIterator<Item = &'a str>) -> Self {
        Self { caption: caption.into(), rows: vec![headings.into_iter().map(Into::into).collect()] }
    }

    pub fn push(&mut self, cells: impl IntoIterator<Item = String>) {
        self.rows.push(cells.into_iter().collect());
    }

    pub fn is_empty(&self) -> bool {
        self.rows.len() == 1
    }
}

/// A cell that gives a target and says whether it was met.
pub fn verdict(target: impl fmt::Display, met: bool) -> String {
    format!("{target}: {}", if met { "met" } else { "MISSED" })
}

pub fn median(figures: &mut [f64]) -> f64 {
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}

pub fn geometric_mean(ratios: &[f64]) -> f64 {
    (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp()
}

impl fmt::Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = |column: usize| {
            self.rows.iter().map(|row| row[column].chars().count()).fold(3, usize::max)
        };
        let widths: Vec<usize> = (0..self.rows[0].len()).map(width).collect();
        let mut rule: Vec<String> =
            widths.iter().map(|width| "-".repeat(width - 1) + ":").collect();
        rule[0] = "-".repeat(widths[0]);
        writeln!(out, "{}\n", self.caption)?;
        for row in [&self.rows[0], &rule].into_iter().chain(&self.rows[1..]) {
            write!(out, "| {:1$} |", row[0], widths[0])?;
            for (cell, width) in row.iter().zip(&widths).skip(1) {
                write!(out, " {cell:>width$} |")?;
            }
            writeln!(out)?;
        }
        Ok(())
    }
}
