//! Searching an area, and replying with the matches or storing them.

use std::ops::{ControlFlow, Range};

use store_core::geo::{Match, Point};
use store_core::{NewSortedSet, SortedSet, sort_scored};

use super::query::{Order, Query, Syntax};
use super::{reply_distance, reply_point};
use crate::commands::collection::reply_element;
use crate::commands::prelude::*;
use crate::commands::sorted_set::{limits, read, store};

pub const COMMANDS: &[Spec] =
    &[GEOSEARCH, GEOSEARCHSTORE, GEORADIUS, GEORADIUS_RO, GEORADIUSBYMEMBER, GEORADIUSBYMEMBER_RO];

const GEOSEARCH: Spec = Spec::new("geosearch", |cx, args, out| search(cx, args, Syntax::Search, None, out))
    .arity(-7)
    .flags(&[Flag::ReadOnly])
    .key_at(1, KeyUse::READ)
    .doc(
        "6.2.0",
        "key (FROMMEMBER member | FROMLONLAT longitude:float latitude:float) \
         (BYRADIUS radius:float (M | KM | FT | MI) | BYBOX width:float height:float \
         (M | KM | FT | MI)) [ASC | DESC] [COUNT count:int [ANY]] [WITHCOORD] [WITHDIST] [WITHHASH]",
        "Finds the members within a circle or a box.",
    );

const GEOSEARCHSTORE: Spec = Spec::new("geosearchstore", geosearchstore)
    .arity(-8)
    .flags(&[Flag::Write, Flag::DenyOom])
    .key_at(1, KeyUse::OVERWRITE)
    .key_at(2, KeyUse::READ)
    .doc(
        "6.2.0",
        "destination:key source:key (FROMMEMBER member | FROMLONLAT longitude:float \
         latitude:float) (BYRADIUS radius:float (M | KM | FT | MI) | BYBOX width:float \
         height:float (M | KM | FT | MI)) [ASC | DESC] [COUNT count:int [ANY]] [STOREDIST]",
        "Stores the members within a circle or a box, with their places or distances.",
    );

fn geosearchstore(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let destination = args.key()?;
    search(cx, args, Syntax::Search, Some(destination), out)
}

/// The syntax of a `GEORADIUS` command, given what comes before and after the common part.
macro_rules! radius_syntax {
    ($centre:literal $(, $store:literal)?) => {
        concat!(
            "key ", $centre, " radius:float (M | KM | FT | MI) [WITHCOORD] [WITHDIST] [WITHHASH] \
             [COUNT count:int [ANY]] [ASC | DESC]" $(, " ", $store)?
        )
    };
}

const GEORADIUS: Spec = storing::<6>(Spec::new("georadius", |cx, args, out| {
    search(cx, args, Syntax::Radius { may_store: true }, None, out)
}))
.doc(
    "3.2.0",
    radius_syntax!("longitude:float latitude:float", "[STORE key | STOREDIST key]"),
    "Is the older way to search or store a circle round a place.",
);

const GEORADIUS_RO: Spec = Spec::new("georadius_ro", |cx, args, out| {
    search(cx, args, Syntax::Radius { may_store: false }, None, out)
})
.arity(-6)
.flags(&[Flag::ReadOnly])
.key_at(1, KeyUse::READ)
.doc("3.2.10", radius_syntax!("longitude:float latitude:float"), "Is GEORADIUS without storing.");

const GEORADIUSBYMEMBER: Spec = storing::<5>(Spec::new("georadiusbymember", |cx, args, out| {
    search(cx, args, Syntax::RadiusByMember { may_store: true }, None, out)
}))
.doc(
    "3.2.0",
    radius_syntax!("member", "[STORE key | STOREDIST key]"),
    "Is the older way to search or store a circle round a member.",
);

const GEORADIUSBYMEMBER_RO: Spec = Spec::new("georadiusbymember_ro", |cx, args, out| {
    search(cx, args, Syntax::RadiusByMember { may_store: false }, None, out)
})
.arity(-5)
.flags(&[Flag::ReadOnly])
.key_at(1, KeyUse::READ)
.doc("3.2.10", radius_syntax!("member"), "Is GEORADIUSBYMEMBER without storing.");

/// For a command that may name a destination among its options, which start at word `OPTIONS`.
const fn storing<const OPTIONS: usize>(spec: Spec) -> Spec {
    spec.arity(-(OPTIONS as i32))
        .flags(&[Flag::Write, Flag::DenyOom])
        .key_at(1, KeyUse::READ)
        .keys(KeySpec::after("STORE", OPTIONS, KeyUse::OVERWRITE).truly(destination::<OPTIONS>))
        .keys(KeySpec::after("STOREDIST", OPTIONS, KeyUse::OVERWRITE).truly(|_| 0..0))
        .scope_by(storing_scope)
}

/// The word that names the last destination, after either keyword.
fn destination<const OPTIONS: usize>(words: &[&[u8]]) -> Range<usize> {
    let (mut at, mut found) = (OPTIONS, 0..0);
    while at + 1 < words.len() {
        let is = |keyword: &[u8]| words[at].eq_ignore_ascii_case(keyword);
        if is(b"STORE") || is(b"STOREDIST") {
            found = at + 1..at + 2;
            at += 1;
        }
        at += 1;
    }
    found
}

/// The last destination counts, and the key specs find only the first after each keyword.
fn storing_scope(words: &[&[u8]]) -> Scope {
    let repeats = |keyword: &[u8]| {
        words[5..].iter().filter(|word| word.eq_ignore_ascii_case(keyword)).nth(1).is_some()
    };
    if repeats(b"STORE") || repeats(b"STOREDIST") { Scope::All } else { Scope::Keys }
}

fn search<'a>(
    cx: &mut Cx<'_>,
    mut args: Args<'a>,
    syntax: Syntax,
    destination: Option<Key<'a>>,
    out: &mut ReplyBuf,
) -> Result<(), CmdError> {
    let limits = limits(cx);
    let set = read(cx, args.key()?)?;
    let query = Query::read(args, syntax, set, destination)?;
    let matches = find(&query, set);
    let Some(destination) = query.destination else {
        reply(&query, &matches, out);
        return Ok(());
    };
    let score = |it: &Match<'_>| match query.stores_distances {
        true => it.distance / query.unit_metres,
        false => it.score,
    };
    let mut members: Vec<_> = matches.iter().map(|it| (it.member, score(it))).collect();
    sort_scored(&mut members);
    let result = NewSortedSet::new(&members, limits);
    let event =
        if syntax == Syntax::Search { Event::GeoSearchStore } else { Event::GeoRadiusStore };
    store(cx, destination, result, event, out);
    Ok(())
}

/// The matches that the query asks for, in its order. Those equally far stay as they were found.
fn find<'s>(query: &Query<'_>, set: SortedSet<'s>) -> Vec<Match<'s>> {
    const USUAL_MATCHES: usize = 64;

    let (mut matches, count) =
        (Vec::with_capacity(USUAL_MATCHES), query.count.unwrap_or(usize::MAX));
    let Some(search) = query.search() else { return matches };
    let needs_nearest = query.count.is_some() && !query.takes_any;
    let order = query.order.or(needs_nearest.then_some(Order::NearestFirst));
    let keep_best = |matches: &mut Vec<Match<'_>>| {
        // The bits of doubles that are not negative are in the order of their values.
        match order {
            Some(Order::NearestFirst) => matches.sort_by_key(|it| it.distance.to_bits()),
            Some(Order::FarthestFirst) => matches.sort_by_key(|it| !it.distance.to_bits()),
            None => {}
        }
        matches.truncate(count);
    };
    search.run(set, |found| {
        matches.push(found);
        if query.takes_any && matches.len() == count {
            return ControlFlow::Break(());
        }
        // Memory follows the count that was asked for, not the size of the area.
        if matches.len() / 2 > count.max(USUAL_MATCHES) {
            keep_best(&mut matches);
        }
        ControlFlow::Continue(())
    });
    keep_best(&mut matches);
    matches
}

fn reply(query: &Query<'_>, matches: &[Match<'_>], out: &mut ReplyBuf) {
    let details = query.details();
    out.array(matches.len());
    for &Match { member, score, distance } in matches {
        if details > 0 {
            out.array(1 + details);
        }
        reply_element(out, member);
        if query.with_distance {
            reply_distance(out, distance / query.unit_metres);
        }
        if query.with_score {
            out.int(score as i64);
        }
        if query.with_coordinates {
            reply_point(out, Point::from_score(score));
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::settings::Settings;
    use crate::transcript::Rig;

    fn check(transcript: &str) {
        let mut rig = Rig::new(Settings::default());
        rig.check("a> GEOADD g 13.361389 38.115556 P 15.087269 37.502669 C 0 0 Z | :3");
        rig.perform("journal");
        rig.check(transcript);
    }

    #[test]
    fn results_are_in_the_order_of_cells_unless_sorted_or_counted() {
        check(
            r"
            a> GEOSEARCH g FROMMEMBER C BYRADIUS inf m                  | *3 $1 Z $1 P $1 C
            a> GEOSEARCH g FROMMEMBER C BYRADIUS inf m COUNT 2          | *2 $1 C $1 P
            a> GEOSEARCH g FROMMEMBER C BYRADIUS inf m COUNT 2 ANY ASC  | *2 $1 P $1 Z
            a> GEOSEARCH g FROMLONLAT 15 37 BYBOX 400 400 km DESC       | *2 $1 P $1 C
            a> GEOSEARCH g FROMLONLAT 15 37 BYBOX 200 400 km            | *1 $1 C
            a> GEORADIUSBYMEMBER_RO g P 0 m WITHCOORD WITHHASH WITHDIST | *1 *4 $1 P $6 0.0000 :3479099956230698 *2 ...
            a> GEORADIUSBYMEMBER g none 1 m   | -ERR could not decode requested zset member
            a> GEORADIUSBYMEMBER none x y z   | *0
            a> GeoSearch g FROMMEMBER P ASC ASC ASC | -ERR exactly one of BYRADIUS and BYBOX...GeoSearch
            ",
        );
    }

    #[test]
    fn the_last_destination_is_replaced_or_deleted() {
        check(
            r"
            a> GEORADIUS g 15 37 200 km STORE x STORE y         | :2
            a> EXISTS x                                         | :0
            a> ZSCORE y P                                       | $16 3479099956230698
            a> GEOSEARCHSTORE y y FROMMEMBER P BYRADIUS 200 km STOREDIST | :2
            a> ZRANGE y 0 -1 WITHSCORES                         | *4 $1 P $1 0 $1 C $... 166.27415...
            journal                                             | GEORADIUS ...; GEOSEARCHSTORE ...
            a> GEORADIUS none 0 0 1 m STOREDIST y               | :0
            a> GEORADIUS none 0 0 2 m STOREDIST y               | :0
            a> EXISTS y                                         | :0
            journal                                             | GEORADIUS none 0 0 1 m STOREDIST y
            a> GEORADIUS_RO g 0 0 1 m STORE y                   | -ERR syntax error
            ",
        );
    }

    #[test]
    fn a_count_chooses_among_all_the_matches() {
        let mut rig = Rig::new(Settings::default());
        for step in 0..500 {
            rig.check(&format!("a> GEOADD g {} 0 {step} | :1", f64::from(step) / 100.0));
        }
        rig.check(
            r"
            a> GEORADIUS g 1.001 0 900 km COUNT 3      | *3 $3 100 $3 101 $2 99
            a> GEORADIUS g 4 0 900 km COUNT 2 DESC     | *2 $1 0 $1 1
            ",
        );
    }
}
