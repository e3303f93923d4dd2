//! A setting's value as the lines of a config file, which both we and Redis load back.

use super::syntax::{Syntax, parse_number, words};
use super::{Setting, Settings};

impl Settings {
    /// Whether the setting has its default value.
    pub fn is_default(&self, setting: &Setting) -> bool {
        self.get(setting) == setting.default_value()
    }

    /// The lines that give the setting its present value, each as its words, the name first.
    pub fn directives(&self, setting: &Setting) -> Vec<Vec<Vec<u8>>> {
        let value = self.get(setting);
        let line = |values: &[&[u8]]| {
            [setting.name.as_bytes()].iter().chain(values).map(|word| word.to_vec()).collect()
        };
        match (setting.name, &setting.syntax) {
            ("replicaof", _) if value.is_empty() => vec![line(&[b"no", b"one"])],
            ("client-output-buffer-limit", _) => {
                let class = |&[class, hard, soft, seconds]: &[&[u8]; 4]| {
                    let class = if class == b"slave" { b"replica" } else { class };
                    line(&[class, &with_unit(hard), &with_unit(soft), seconds])
                };
                words(&value).as_chunks().0.iter().map(class).collect()
            }
            // All `save` rules share a line: after an `include`, Redis keeps only the last line's.
            (_, Syntax::List(_)) if !value.is_empty() => vec![line(&words(&value))],
            (_, Syntax::Size { .. }) => vec![line(&[&with_unit(&value)])],
            _ => vec![line(&[&value])],
        }
    }
}

/// A count of bytes in the largest unit that divides it.
fn with_unit(size: &[u8]) -> Vec<u8> {
    let bytes: u64 = parse_number(size).unwrap_or(0);
    let divides = |&(shift, _): &(u32, &str)| bytes > 0 && bytes.trailing_zeros() >= shift;
    match [(30, "gb"), (20, "mb"), (10, "kb")].into_iter().find(divides) {
        Some((shift, unit)) => format!("{}{unit}", bytes >> shift).into(),
        None => size.to_vec(),
    }
}
