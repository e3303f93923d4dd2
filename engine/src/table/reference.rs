//! Writes `docs/commands.md` from the specs.

use super::group::SUBJECTS;
use super::{Command, CommandTable};

const INTRODUCTION: &str = include_str!("reference_introduction.md");

fn reference_page(table: &CommandTable) -> String {
    let mut page = INTRODUCTION.to_owned();
    for subject in SUBJECTS {
        let is_listed = |it: &&Command| it.group == subject.group && it.spec.handler.is_some();
        let mut commands: Vec<_> = table.all().iter().filter(is_listed).collect();
        commands.sort_by_key(|command| &command.full_name);
        if !commands.is_empty() {
            page += &format!("\n## `{}` commands\n\n", subject.name);
            page += "| Command | Arguments | Meaning |\n|---|---|---|\n";
            page.extend(commands.into_iter().map(row));
        }
    }
    page
}

fn row(Command { full_name, spec, .. }: &Command) -> String {
    let name = full_name.to_uppercase().replace('|', " ");
    let syntax = match spec.syntax {
        "" => String::new(),
        syntax => format!("`{}`", syntax.replace('|', r"\|")),
    };
    format!("| `{name}` | {syntax} | {} |\n", spec.summary.replace('|', r"\|"))
}

#[test]
fn the_reference_page_is_current() {
    crate::generated_docs::check("commands.md", &reference_page(&CommandTable::built_in()));
}
