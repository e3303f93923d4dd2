//! The text of `INFO`, in which no name or value can start a line of its own.

use std::fmt::Display;

use crate::commands::server::memory_report::ratio;

#[derive(Default)]
pub struct Report(String);

impl Report {
    pub fn open_section(&mut self, title: &str) {
        let gap = if self.0.is_empty() { "" } else { "\r\n" };
        self.0.extend([gap, "# ", title, "\r\n"]);
    }

    pub fn field(&mut self, name: &str, value: impl Display) {
        // Some clients split lines wherever Unicode allows it.
        let breaks_line = |c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}');
        let name = name.replace(|c| breaks_line(c) || c == ':' || c == '#', "_");
        self.0.extend([&name, ":", &value.to_string().replace(breaks_line, "_"), "\r\n"]);
    }

    /// Counts of things that cannot happen here.
    pub fn zeros(&mut self, names: &[&str]) {
        names.iter().for_each(|name| self.field(name, 0));
    }

    /// A number of bytes, and the same again for people.
    pub fn size(&mut self, name: &str, bytes: usize) {
        self.field(name, bytes);
        self.field(&format!("{name}_human"), human_size(bytes));
    }

    /// How far `bytes` exceeds `base`, as a ratio and as a difference.
    pub fn excess(&mut self, name: &str, bytes: usize, base: usize) {
        self.field(&format!("{name}_ratio"), format_args!("{:.2}", ratio(bytes, base)));
        self.field(&format!("{name}_bytes"), bytes as i64 - base as i64);
    }

    /// Each name, with its value.
    pub fn into_fields(self) -> Vec<(String, String)> {
        let fields = self.0.lines().filter_map(|line| line.split_once(':'));
        fields.map(|(name, value)| (name.into(), value.into())).collect()
    }

    pub fn text(&self) -> &str {
        &self.0
    }
}

/// A power of two, or 0, as `Keysizes` names it.
pub fn round_size(size: u64) -> String {
    let power = size.checked_ilog(1024).unwrap_or(0);
    format!("{}{}", size >> (10 * power), ["", "K", "M", "G", "T", "P", "E"][power as usize])
}

fn human_size(bytes: usize) -> String {
    match bytes.checked_ilog(1024) {
        Some(power @ 1..=5) => {
            let unit = ["K", "M", "G", "T", "P"][power as usize - 1];
            format!("{:.2}{unit}", bytes as f64 / 1024f64.powi(power as i32))
        }
        _ => format!("{bytes}B"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_read_as_in_redis() {
        let sizes = [0, 1023, 1024, 924_440, 8 << 20, 3 << 29].map(human_size);
        assert_eq!(sizes, ["0B", "1023B", "1.00K", "902.77K", "8.00M", "1.50G"]);
    }

    #[test]
    fn neither_a_name_nor_a_value_forges_a_line() {
        let mut report = Report::default();
        report.field("#a:\nb", "/é\r\nrole:slave\u{2028}\x0b");
        assert_eq!(report.text(), "_a__b:/é__role:slave__\r\n");
    }
}
