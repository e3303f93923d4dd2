//! An entry of `COMMAND INFO`. Cluster clients route by it, so it is Redis's to the byte, except
//! that key specs carry no `notes`.

use resp_proto::ReplyBuf;

use crate::table::{Command, Extent, KeyRange};
use crate::{CommandTable, KeySpec};

pub fn describe(table: &CommandTable, command: &Command, out: &mut ReplyBuf) {
    let spec = &command.spec;
    let range = KeyRange::of(spec.key_specs());
    let flags: Vec<_> =
        spec.flag_names().chain(range.is_partial.then_some("movablekeys")).collect();
    let categories: Vec<_> = command.categories().map(|name| format!("@{name}")).collect();

    out.array(10);
    out.bulk(&command.full_name);
    out.int(spec.arity.into());
    write_names(&flags, out);
    out.int(range.first as i64);
    out.int(range.last as i64);
    out.count(range.step);
    write_names(&categories, out);
    out.set(spec.tips.len());
    spec.tips.iter().for_each(|tip| out.bulk(tip));
    out.set(spec.key_specs().len());
    spec.key_specs().iter().for_each(|keys| describe_keys(keys, out));
    let subcommands = table.subcommands(command);
    // Redis gives an array, but a set when there are none.
    match subcommands.len() {
        0 => out.set(0),
        len => out.array(len),
    }
    subcommands.iter().for_each(|subcommand| describe(table, subcommand, out));
}

/// A set of flags or categories.
pub fn write_names(names: &[impl AsRef<[u8]>], out: &mut ReplyBuf) {
    out.set(names.len());
    names.iter().for_each(|name| out.status(name));
}

fn describe_keys(keys: &KeySpec, out: &mut ReplyBuf) {
    let (start, step) = (keys.start as i64, keys.step as i64);
    let incomplete = matches!(keys.extent, Extent::Listed { .. }).then_some("incomplete");
    let caveat = keys.usage_by.map(|_| "variable_flags").or(incomplete);
    out.map(3);
    out.bulk("flags");
    write_names(&keys.usage.0.iter().copied().chain(caveat).collect::<Vec<_>>(), out);

    out.bulk("begin_search");
    match keys.extent {
        Extent::Through(_) | Extent::Counted | Extent::OrListed(_) => {
            write_method("index", &[("index", start)], out)
        }
        Extent::After { keyword, .. } | Extent::Listed { keyword, .. } => {
            open_method("keyword", 2, out);
            ["keyword", keyword, "startfrom"].iter().for_each(|word| out.bulk(word));
            out.int(if incomplete.is_some() { -2 } else { start });
        }
        Extent::Unknown(_) => write_method("unknown", &[], out),
    }

    out.bulk("find_keys");
    let range = |last, limit| [("lastkey", last), ("keystep", step), ("limit", limit)];
    let (method, numbers): (_, &[_]) = match keys.extent {
        Extent::Through(last) => ("range", &range(last as i64, 0)),
        Extent::Counted => ("keynum", &[("keynumidx", 0), ("firstkey", 1), ("keystep", step)]),
        Extent::After { parts: None, .. } | Extent::OrListed(_) => ("range", &range(0, 0)),
        Extent::Listed { .. } => ("range", &range(-1, 0)),
        Extent::After { parts: Some(parts), .. } => ("range", &range(-1, parts.get() as i64)),
        Extent::Unknown(_) => ("unknown", &[]),
    };
    write_method(method, numbers, out);
}

fn write_method(method: &str, numbers: &[(&str, i64)], out: &mut ReplyBuf) {
    open_method(method, numbers.len(), out);
    for &(name, number) in numbers {
        out.bulk(name);
        out.int(number);
    }
}

fn open_method(method: &str, parameters: usize, out: &mut ReplyBuf) {
    out.map(2);
    ["type", method, "spec"].iter().for_each(|word| out.bulk(word));
    out.map(parameters);
}
