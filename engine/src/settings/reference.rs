//! Writes `docs/settings.md` from the declarations.

use super::declaration::Support;
use super::table::SUBJECTS;
use super::{Setting, Visibility};

const INTRODUCTION: &str = include_str!("reference_introduction.md");

/// The reference page of all settings, in Markdown.
pub fn reference_page() -> String {
    let mut page = INTRODUCTION.to_owned();
    for (subject, settings) in SUBJECTS {
        page += &format!("\n## {subject}\n\n");
        page += "| Name | Values | Default | `CONFIG SET` | Meaning |\n|---|---|---|---|---|\n";
        page.extend(settings.iter().map(row));
    }
    page
}

fn row(setting: &Setting) -> String {
    let names = quoted(setting.names());
    let values = match setting.support {
        Support::NotBuilt { .. } => "none".to_owned(),
        _ => setting.syntax.to_string(),
    };
    let default = match setting {
        Setting { visibility: Visibility::FileOnly, .. } => String::new(),
        Setting { compute_default: Some(_), .. } => setting.default.to_owned(),
        _ => quoted([setting.default]),
    };
    let changeable = match setting {
        Setting { immutable: true, .. } => "no",
        Setting { protected: true, .. } => "protected",
        _ => "yes",
    };
    format!("| {names} | {values} | {default} | {changeable} | {} |\n", setting.doc.trim())
}

fn quoted<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    let quote =
        |word: &str| if word.is_empty() { "`\"\"`".to_owned() } else { format!("`{word}`") };
    words.into_iter().map(quote).collect::<Vec<_>>().join(", ")
}
