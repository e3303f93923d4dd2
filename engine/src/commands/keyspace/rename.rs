//! Giving a value another name or another database. Its deadline goes with it.

use store_core::{DbIndex, Entry, Slot};

use super::read_db;
use crate::commands::prelude::*;
use crate::commands::string;

pub const COMMANDS: &[Spec] = &[RENAME, RENAMENX, COPY, MOVE];

const SAME_OBJECT: CmdError = CmdError::new("ERR source and destination objects are the same");

const RENAME: Spec = Spec::new("rename", rename)
    .arity(3)
    .flags(&[Flag::Write, Flag::Brief])
    .key_at(1, KeyUse::TAKE)
    .key_at(2, KeyUse::OVERWRITE)
    .doc("1.0.0", "key newkey:key", "Gives a key a new name, replacing any key of that name.");

fn rename(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (from, to) = (args.key()?, args.key()?);
    if !cx.slot(from).exists() {
        return Err(CmdError::NO_SUCH_KEY);
    }
    if from != to {
        change_name(cx, from, to);
    }
    out.ok();
    Ok(())
}

const RENAMENX: Spec = Spec::new("renamenx", renamenx)
    .arity(3)
    .flags(&[Flag::Write, Flag::Fast])
    .key_at(1, KeyUse::TAKE)
    .key_at(2, KeyUse::CREATE)
    .doc("1.0.0", "key newkey:key", "Gives a key a new name, unless that name is taken.");

fn renamenx(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (from, to) = (args.key()?, args.key()?);
    if !cx.slot(from).exists() {
        return Err(CmdError::NO_SUCH_KEY);
    }
    let is_free = !cx.slot(to).exists();
    if is_free {
        change_name(cx, from, to);
    }
    out.int(is_free.into());
    Ok(())
}

fn change_name(cx: &mut Cx<'_>, from: Key<'_>, to: Key<'_>) {
    transfer(cx, from, cx.db(), to);
    cx.changed(from, Event::RenameFrom);
    cx.changed(to, Event::RenameTo);
}

fn transfer(cx: &mut Cx<'_>, from: Key<'_>, db: DbIndex, to: Key<'_>) {
    let entry = cx.slot(from).take().expect("the caller found the key, and time stands still");
    store(cx.slot_in(db, to), entry);
    cx.notify_arrival(db, to);
}

/// A string that was too long to embed beside its old name stays `raw` beside a shorter one.
fn store(mut slot: Slot<'_>, entry: Entry) {
    let is_raw =
        |entry: &Entry| entry.string().is_ok_and(|value| string::encoding(entry, value) == "raw");
    let was_raw = is_raw(&entry);
    slot.put(entry);
    if was_raw && !slot.entry().is_some_and(is_raw) {
        slot.edit_string(0).expect("only a string is raw");
    }
}

const MOVE: Spec = Spec::new("move", move_key)
    .arity(3)
    .flags(&[Flag::Write, Flag::Fast])
    .key_at(1, KeyUse::READ_WRITE)
    .doc("1.0.0", "key db:int", "Moves a key to another database, unless it exists there.");

fn move_key(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    cx.refuse_in_cluster("MOVE")?;
    let (key, db) = (args.key()?, read_db(cx, &mut args)?);
    if db == cx.db() {
        return Err(SAME_OBJECT);
    }
    let can_move = cx.slot(key).exists() && !cx.slot_in(db, key).exists();
    if can_move {
        transfer(cx, key, db, key);
        cx.changed(key, Event::MoveFrom);
        cx.changed_in(db, key, Event::MoveTo);
    }
    out.int(can_move.into());
    Ok(())
}

const COPY: Spec = Spec::new("copy", copy)
    .arity(-3)
    .flags(&[Flag::Write, Flag::DenyOom])
    .key_at(1, KeyUse::READ)
    .key_at(2, KeyUse::OVERWRITE)
    .doc(
        "6.2.0",
        "source:key destination:key [DB destination-db:int] [REPLACE]",
        "Copies a key, to another database if asked.",
    );

fn copy(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (from, to) = (args.key()?, args.key()?);
    let (mut db, mut may_replace) = (cx.db(), false);
    while !args.is_empty() {
        if args.flag("REPLACE") {
            may_replace = true;
        } else if args.flag("DB") {
            db = read_db(cx, &mut args)?;
        } else {
            return Err(CmdError::SYNTAX);
        }
    }
    if db == cx.db() && from == to {
        return Err(SAME_OBJECT);
    }
    let can_copy = cx.read(from).is_some() && (may_replace || !cx.slot_in(db, to).exists());
    if can_copy {
        let entry = cx.peek(from).expect("the key was just read").clone();
        store(cx.slot_in(db, to), entry);
        cx.changed_in(db, to, Event::CopyTo);
    }
    out.int(can_copy.into());
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::transcript::check;

    #[test]
    fn a_new_name_takes_the_deadline_of_the_old() {
        check(
            r"
            a> SET a 1 PX 100     | +OK
            a> SET b 2 PX 900     | +OK
            a> SET c 3            | +OK
            a> RENAME a b         | +OK
            a> MGET a b           | *2 $-1 $1 1
            a> PTTL b             | :100
            a> RENAMENX c b       | :0
            a> RENAMENX b longer  | :1
            a> PTTL longer        | :100
            a> RENAME c longer    | +OK
            a> PTTL longer        | :-1
            ",
        );
    }

    #[test]
    fn renaming_a_key_to_itself_changes_nothing() {
        check(
            r"
            a> RENAME k k   | -ERR no such key
            a> RENAMENX k j | -ERR no such key
            a> SET k v      | +OK
            a> RENAME k k   | +OK
            a> RENAMENX k k | :0
            a> GET k        | $1 v
            journal         | SELECT 0; SET k v
            ",
        );
    }

    #[test]
    fn a_shorter_name_does_not_make_a_raw_string_embedded() {
        check(
            r"
            a> SET a-name-that-is-this-long a-value-that-is-as-long | +OK
            a> COPY a-name-that-is-this-long j                      | :1
            a> RENAME a-name-that-is-this-long k                    | +OK
            a> OBJECT ENCODING j                                    | $3 raw
            a> OBJECT ENCODING k                                    | $3 raw
            a> GET k                                                | $23 a-value-that-is-as-long
            ",
        );
    }

    #[test]
    fn a_due_key_is_in_nobodys_way() {
        check(
            r"
            b> SELECT 1      | +OK
            b> SET k old PX 5 | +OK
            a> SET k new     | +OK
            journal          | ...
            clock +6ms
            a> MOVE k 1      | :1
            b> GET k         | $3 new
            b> TTL k         | :-1
            journal          | MULTI; SELECT 1; DEL k; SELECT 0; MOVE k 1; EXEC
            ",
        );
    }

    #[test]
    fn move_checks_its_database_before_its_key() {
        check(
            r"
            a> MOVE k 0          | -ERR source and destination objects are the same
            a> MOVE k x          | -ERR value is not an integer or out of range
            a> MOVE k 16         | -ERR DB index is out of range
            a> MOVE k 1          | :0
            a> SET k v PX 100    | +OK
            a> MOVE k 1          | :1
            a> SET k w           | +OK
            a> MOVE k 1          | :0
            a> GET k             | $1 w
            a> SELECT 1          | +OK
            a> PTTL k            | :100
            ",
        );
    }

    #[test]
    fn a_copy_is_independent_and_replaces_only_when_told() {
        check(
            r"
            a> COPY k k            | -ERR source and destination objects are the same
            a> COPY k k DB 1 DB 0  | -ERR source and destination objects are the same
            a> COPY k j DB 16 what | -ERR DB index is out of range
            a> COPY k j DB         | -ERR syntax error
            a> COPY k j what       | -ERR syntax error
            a> COPY k j REPLACE    | :0
            a> SETRANGE k 5000 x   | :5001
            a> PEXPIRE k 100       | :1
            a> COPY k j            | :1
            a> APPEND k y          | :5002
            a> COPY k j            | :0
            a> STRLEN j            | :5001
            a> PTTL j              | :100
            a> COPY k j replace    | :1
            a> STRLEN j            | :5002
            a> COPY k k DB 2       | :1
            a> SELECT 2            | +OK
            a> STRLEN k            | :5002
            ",
        );
    }
}
