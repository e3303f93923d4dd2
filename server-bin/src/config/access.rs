//! Users and renamed commands: their lines in a config, and the ACL file. They are read after all
//! other directives, since they depend on those and on which commands there are.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::path::Path;

use engine::CommandTable;
use engine::acl::{DEFAULT_USER, Users};
use engine::settings::Settings;

use super::lines::split_lines;
use super::loader::{MAX_BYTES, read_text};
use super::replacing::{check_loadable, read_for_replacing, replace};
use super::{ConfigError, Lines, Origin, Problem};

pub(super) const USER: &str = "user";
pub(super) const RENAME: &str = "rename-command";

/// A line's words, and where they were written.
pub(super) type Directive = (Vec<Vec<u8>>, Origin);

pub(super) fn is_about_access(name: &[u8]) -> bool {
    is_user(name) || name.eq_ignore_ascii_case(RENAME.as_bytes())
}

fn is_user(name: &[u8]) -> bool {
    name.eq_ignore_ascii_case(USER.as_bytes())
}

/// Renames commands, and gives the users.
pub(super) fn read(
    directives: Vec<Directive>,
    settings: &Settings,
    commands: &mut CommandTable,
) -> Result<Users, ConfigError> {
    let (users, renames): (Vec<_>, _) = directives.into_iter().partition(|it| is_user(&it.0[0]));
    for (words, origin) in renames {
        let [_, name, new_name] = &words[..] else {
            return Err(origin.error(Problem::RenameArity));
        };
        commands.rename(name, new_name).map_err(|error| origin.error(error))?;
    }
    if let (Some(_), Some((_, origin))) = (&settings.aclfile, users.first()) {
        return Err(origin.error(Problem::UsersInTwoPlaces));
    }
    load_users(settings, commands).unwrap_or_else(|| define(&users, settings, commands))
}

/// One file may define a user once. A later file, or a flag, defines it anew.
fn define(
    lines: &[Directive],
    settings: &Settings,
    commands: &CommandTable,
) -> Result<Users, ConfigError> {
    let (mut users, mut defined) = (Users::default(), BTreeSet::new());
    for (words, origin) in lines {
        let (name, rules) = match &words[..] {
            [keyword, name, rules @ ..] if is_user(keyword) => (name, rules),
            _ => return Err(origin.error(Problem::NotUser)),
        };
        if !defined.insert((origin.file(), name)) {
            return Err(origin.error(Problem::DuplicateUser(name.escape_ascii().to_string())));
        }
        users.define(name, rules, commands, settings).map_err(|error| origin.error(error))?;
    }
    Ok(users)
}

/// Reads `aclfile`, if there is one. As in Redis, quotes mean nothing there.
pub fn load_users(
    settings: &Settings,
    commands: &CommandTable,
) -> Option<Result<Users, ConfigError>> {
    let path = settings.dir.join(settings.aclfile.as_ref()?);
    let lines = lines_of(&path).map_err(|problem| Origin::AclFile.error(problem));
    Some(lines.and_then(|lines| define(&lines, settings, commands)))
}

fn lines_of(path: &Path) -> Result<Vec<Directive>, Problem> {
    let file = File::open(path).map_err(|error| Problem::Read(path.to_owned(), error))?;
    let text = read_text(path, file, MAX_BYTES)?;
    let directive = |(line, number): (&[u8], usize)| {
        let words = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
        let words: Vec<_> = words.map(Vec::from).collect();
        let is_comment = words.first()?.starts_with(b"#");
        (!is_comment).then(|| (words, Origin::Line { file: path.to_owned(), number }))
    };
    Ok(split_lines(&text).zip(1..).filter_map(directive).collect())
}

/// Replaces `aclfile`, if there is one, in the way of [`ConfigFile::rewrite`](super::ConfigFile::rewrite).
pub fn save_users(settings: &Settings) -> Option<io::Result<()>> {
    let path = settings.dir.join(settings.aclfile.as_ref()?);
    let lines = settings.users.describe().map(|words| [words.join(&b' '), b"\n".into()].concat());
    let text = lines.collect::<Vec<_>>().concat();
    let old = check_loadable(&text).and_then(|()| read_for_replacing(&path));
    Some(old.and_then(|(path, old, _)| replace(&path, old.as_ref(), &text)))
}

/// Brings the `user` lines up to date. `included` has the names that other files define, and
/// that these lines must therefore follow and overrule.
pub(super) fn state_users(lines: &mut Lines, settings: &Settings, included: &BTreeSet<Vec<u8>>) {
    if settings.aclfile.is_some() {
        return;
    }
    let users = &settings.users;
    // With such a line, editing `requirepass` would no longer change the password.
    let omits_default =
        users.has_stock_default(settings.requirepass.as_ref()) && !included.contains(DEFAULT_USER);
    let stated = users.describe().filter(|words| !(omits_default && words[1] == DEFAULT_USER));
    let deleted = included.iter().filter(|name| !users.contains(name));
    let deleted = deleted.map(|name| vec![USER.into(), name.clone(), b"off".into()]);
    if !included.is_empty() {
        lines.remove(|words| is_user(&words[0]));
    }
    lines.replace(|words| is_user(&words[0]), stated.chain(deleted));
}

/// The users that files other than `main` define.
pub(super) fn included_users(directives: &[Directive], main: &Path) -> BTreeSet<Vec<u8>> {
    let included = directives.iter().filter(|(_, origin)| origin.file() != Some(main));
    included.filter(|it| is_user(&it.0[0])).filter_map(|it| it.0.get(1).cloned()).collect()
}
