//! The arguments of a search, in the two syntaxes that Redis has had for them.

use store_core::SortedSet;
use store_core::geo::{Point, Search, Shape};

use super::{read_point, read_unit};
use crate::commands::prelude::*;
use crate::number::parse_double;

const NO_MEMBER: CmdError = CmdError::new("ERR could not decode requested zset member");
const BAD_COUNT: CmdError = CmdError::new("ERR COUNT must be > 0");
const ANY_WITHOUT_COUNT: CmdError = CmdError::new("ERR the ANY argument requires COUNT argument");
const NEGATIVE_RADIUS: CmdError = CmdError::new("ERR radius cannot be negative");
const NEGATIVE_SIDE: CmdError = CmdError::new("ERR height or width cannot be negative");

/// How a command says where to search.
#[derive(Clone, Copy, PartialEq)]
pub enum Syntax {
    /// A longitude, a latitude and a radius come first.
    Radius { may_store: bool },
    /// A member and a radius come first.
    RadiusByMember { may_store: bool },
    /// Options give the centre and the shape.
    Search,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    NearestFirst,
    FarthestFirst,
}

#[derive(Clone, Copy)]
enum Centre {
    Given(Point),
    /// Of a missing key, any member is accepted and has no place.
    Member(Option<Point>),
}

#[derive(Default)]
pub struct Query<'a> {
    centre: Option<Centre>,
    shape: Option<Shape>,
    pub unit_metres: f64,
    pub order: Option<Order>,
    pub count: Option<usize>,
    /// Whether to stop at the first `count` matches, rather than choose among all.
    pub takes_any: bool,
    pub with_distance: bool,
    pub with_score: bool,
    pub with_coordinates: bool,
    pub destination: Option<Key<'a>>,
    pub stores_distances: bool,
}

impl<'a> Query<'a> {
    /// Reads the arguments after the key of `set`.
    pub fn read(
        mut args: Args<'a>,
        syntax: Syntax,
        set: SortedSet<'_>,
        destination: Option<Key<'a>>,
    ) -> Result<Self, CmdError> {
        let mut query = Self { destination, ..Self::default() };
        match syntax {
            Syntax::Radius { .. } => {
                query.centre = Some(Centre::Given(read_point(&mut args)?));
                query.read_circle(&mut args)?;
            }
            // With no key, Redis does not look at the member, the radius or the unit.
            Syntax::RadiusByMember { .. } if set.is_empty() => {
                (0..3).try_for_each(|_| args.bytes().map(drop))?;
            }
            Syntax::RadiusByMember { .. } => {
                query.read_member(&mut args, set)?;
                query.read_circle(&mut args)?;
            }
            Syntax::Search => {}
        }
        while !args.is_empty() {
            query.read_option(&mut args, syntax, set)?;
        }
        query.check(syntax, args.name_as_sent()).map(|()| query)
    }

    /// What to search, unless it is round a member of a missing key.
    pub fn search(&self) -> Option<Search> {
        let (Centre::Given(centre) | Centre::Member(Some(centre))) = self.centre? else {
            return None;
        };
        Some(Search::new(centre, self.shape?))
    }

    /// How many facts follow each member in the reply.
    pub fn details(&self) -> usize {
        [self.with_distance, self.with_score, self.with_coordinates].map(usize::from).iter().sum()
    }

    fn read_option(
        &mut self,
        args: &mut Args<'a>,
        syntax: Syntax,
        set: SortedSet<'_>,
    ) -> Result<(), CmdError> {
        let (word, values) = (args.bytes()?, args.len());
        let is =
            |name: &str, needed| values >= needed && word.eq_ignore_ascii_case(name.as_bytes());
        match syntax {
            _ if is("WITHDIST", 0) => self.with_distance = true,
            _ if is("WITHHASH", 0) => self.with_score = true,
            _ if is("WITHCOORD", 0) => self.with_coordinates = true,
            _ if is("ANY", 0) => self.takes_any = true,
            _ if is("ASC", 0) => self.order = Some(Order::NearestFirst),
            _ if is("DESC", 0) => self.order = Some(Order::FarthestFirst),
            _ if is("COUNT", 1) => {
                let count = usize::try_from(args.int()?).ok().filter(|&count| count > 0);
                self.count = Some(count.ok_or(BAD_COUNT)?);
            }
            Syntax::Radius { may_store: true } | Syntax::RadiusByMember { may_store: true }
                if is("STORE", 1) || is("STOREDIST", 1) =>
            {
                (self.destination, self.stores_distances) = (Some(args.key()?), is("STOREDIST", 1));
            }
            Syntax::Search => match (self.centre, self.shape) {
                _ if is("STOREDIST", 0) && self.destination.is_some() => {
                    self.stores_distances = true
                }
                (None | Some(Centre::Member(_)), _) if is("FROMMEMBER", 1) => {
                    self.read_member(args, set)?
                }
                (None | Some(Centre::Given(_)), _) if is("FROMLONLAT", 2) => {
                    self.centre = Some(Centre::Given(read_point(args)?));
                }
                (_, None | Some(Shape::Circle { .. })) if is("BYRADIUS", 2) => {
                    self.read_circle(args)?
                }
                (_, None | Some(Shape::Box { .. })) if is("BYBOX", 3) => self.read_box(args)?,
                _ => return Err(CmdError::SYNTAX),
            },
            _ => return Err(CmdError::SYNTAX),
        }
        Ok(())
    }

    fn read_member(&mut self, args: &mut Args<'_>, set: SortedSet<'_>) -> Result<(), CmdError> {
        let place = set.score(args.bytes()?.into()).map(Point::from_score);
        self.centre = Some(Centre::Member(place));
        if place.is_some() || set.is_empty() { Ok(()) } else { Err(NO_MEMBER) }
    }

    fn read_circle(&mut self, args: &mut Args<'_>) -> Result<(), CmdError> {
        let radius = read_length(args, "radius")?;
        if radius < 0.0 {
            return Err(NEGATIVE_RADIUS);
        }
        self.unit_metres = read_unit(args)?;
        self.shape = Some(Shape::Circle { radius: radius * self.unit_metres });
        Ok(())
    }

    fn read_box(&mut self, args: &mut Args<'_>) -> Result<(), CmdError> {
        let sides = [read_length(args, "width")?, read_length(args, "height")?];
        if sides.iter().any(|&side| side < 0.0) {
            return Err(NEGATIVE_SIDE);
        }
        self.unit_metres = read_unit(args)?;
        let [width, height] = sides.map(|side| side * self.unit_metres);
        self.shape = Some(Shape::Box { width, height });
        Ok(())
    }

    fn check(&self, syntax: Syntax, command: &[u8]) -> Result<(), CmdError> {
        let is_search = syntax == Syntax::Search;
        if self.destination.is_some() && self.details() > 0 {
            let what = if is_search { "GEOSEARCHSTORE" } else { "STORE option in GEORADIUS" };
            let options = "WITHDIST, WITHHASH and WITHCOORD options";
            return Err(format!("ERR {what} is not compatible with {options}").into());
        }
        let missing = match (self.centre, self.shape) {
            (None, _) if is_search => "FROMMEMBER or FROMLONLAT",
            (_, None) if is_search => "BYRADIUS and BYBOX",
            _ if self.takes_any && self.count.is_none() => return Err(ANY_WITHOUT_COUNT),
            _ => return Ok(()),
        };
        let complaint = format!("ERR exactly one of {missing} can be specified for ");
        Err(CmdError::quoting(&complaint, command, ""))
    }
}

fn read_length(args: &mut Args<'_>, name: &str) -> Result<f64, CmdError> {
    parse_double(args.bytes()?).ok_or_else(|| format!("ERR need numeric {name}").into())
}
