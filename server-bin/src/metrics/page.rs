//! Prometheus's text format, in which no label can end its own quotes or line.

use std::collections::BTreeMap;
use std::fmt::Write;

pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";
const PREFIX: &str = "cinnabar_";

pub type Labels<'a> = [(&'static str, &'a str)];

/// What a family of series is called, and what it means. A name that ends in `_total` is a counter.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Metric(pub &'static str, pub &'static str);

/// Gathers series in any order, and prints each family in one piece.
#[derive(Default)]
pub struct Page(BTreeMap<Metric, Family>);

#[derive(Default)]
struct Family {
    is_histogram: bool,
    /// The rest of each line's name, with its labels, and its value.
    series: Vec<(String, f64)>,
}

impl Page {
    /// Adds to the series with those labels, since a scraper refuses one that comes twice.
    pub fn add(&mut self, metric: Metric, labels: &Labels<'_>, value: f64) {
        let (series, labels) = (&mut self.0.entry(metric).or_default().series, braces(labels));
        match series.iter_mut().find(|(other, _)| *other == labels) {
            Some((_, sum)) => *sum += value,
            None => series.push((labels, value)),
        }
    }

    /// `buckets` are rising bounds, each with the count up to it. The last bound is `+Inf`.
    pub fn add_histogram(
        &mut self,
        metric: Metric,
        labels: &Labels<'_>,
        buckets: &[(String, u64)],
        sum: f64,
    ) {
        let family = self.0.entry(metric).or_default();
        family.is_histogram = true;
        for (bound, count) in buckets {
            let labels = braces(&[labels, &[("le", bound)]].concat());
            family.series.push((format!("_bucket{labels}"), *count as f64));
        }
        let count = buckets.last().map_or(0, |(_, count)| *count) as f64;
        for (suffix, value) in [("_sum", sum), ("_count", count)] {
            family.series.push((format!("{suffix}{}", braces(labels)), value));
        }
    }

    pub fn text(&self) -> String {
        let mut text = String::new();
        for (Metric(name, help), family) in &self.0 {
            let kind = match (family.is_histogram, name.ends_with("_total")) {
                (true, _) => "histogram",
                (_, true) => "counter",
                _ => "gauge",
            };
            _ = writeln!(text, "# HELP {PREFIX}{name} {help}\n# TYPE {PREFIX}{name} {kind}");
            for (rest, value) in &family.series {
                _ = writeln!(text, "{PREFIX}{name}{rest} {value}");
            }
        }
        text
    }
}

fn braces(labels: &Labels<'_>) -> String {
    let escape = |value: &str| value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
    let pairs: Vec<_> =
        labels.iter().map(|(name, value)| format!("{name}=\"{}\"", escape(value))).collect();
    if pairs.is_empty() { String::new() } else { format!("{{{}}}", pairs.join(",")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_stays_in_its_quotes_and_a_series_comes_once() {
        let (mut page, metric) = (Page::default(), Metric("things_total", "Things."));
        for value in [1.0, 0.5] {
            page.add(metric, &[("name", "a\\\"} 1\nb")], value);
        }
        let expected = [
            "# HELP cinnabar_things_total Things.",
            "# TYPE cinnabar_things_total counter",
            r#"cinnabar_things_total{name="a\\\"} 1\nb"} 1.5"#,
        ];
        assert_eq!(page.text().lines().collect::<Vec<_>>(), expected);
    }
}
