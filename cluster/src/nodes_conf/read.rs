//! Starting from a saved view. A file that is not understood in full is refused, since a node that
//! guessed might vote twice or claim what is not its own.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use replication::in_sync::Arbiter;

use super::{IMPORTED_SLOTS, LEFT_SHARD, LEGACY, RECORD};
use crate::config::BUS_PORT_OFFSET;
use crate::in_sync::Legacy;
use crate::node::{Condition, Node, Role, plain_word};
use crate::ownership::Moves;
use crate::{Address, Cluster, Config, Epoch, Host, Millis, NodeId, SLOTS, Slot, SlotSet};

/// Why a `nodes.conf` cannot be used.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ConfError {
    /// A line, counted from 1, has this fault.
    #[error("line {0}: {1}")]
    Line(usize, String),
    /// It does not say which node it belongs to.
    #[error("no line has the flag 'myself'")]
    NoMyself,
    /// It is not text, or not in UTF-8.
    #[error("it is not text in ASCII or UTF-8")]
    Encoding,
}

type Parsed<T> = Result<T, String>;

/// One node's line.
struct Entry {
    node: Node,
    is_me: bool,
    slots: SlotSet,
    moves: Moves,
}

impl Cluster {
    /// The node that wrote `file`, or a new one if that is blank. `seed` must be new each time.
    pub fn load(file: &[u8], config: Config, seed: u64, now: Millis) -> Result<Self, ConfError> {
        let text = str::from_utf8(file).ok().filter(|text| !text.contains('\0'));
        let text = text.ok_or(ConfError::Encoding)?.trim_start_matches('\u{feff}');
        if text.trim().is_empty() {
            return Ok(Self::new(config, seed, now));
        }
        let (mut entries, mut variables) = (Vec::new(), Vec::new());
        for (number, line) in (1..).zip(text.lines().flat_map(|line| line.split('\r'))) {
            let words = line.split_whitespace().take_while(|word| !word.starts_with('#'));
            match &words.collect::<Vec<_>>()[..] {
                [] => {}
                ["vars", pairs @ ..] => variables.push((number, pairs.to_vec())),
                words => entries.push((number, entry(words, &config, now).map_err(at(number))?)),
            }
        }
        let (_, mine) = entries.iter().find(|(_, entry)| entry.is_me).ok_or(ConfError::NoMyself)?;
        let mut cluster =
            Self::starting_as(mine.node.clone(), config, fastrand::Rng::with_seed(seed), now);
        let mut listed = BTreeSet::new();
        for (number, entry) in &entries {
            if !listed.insert(entry.node.id) {
                return Err(at(*number)(format!("node {} is listed twice", entry.node.id)));
            }
            cluster.add_entry(entry).map_err(at(*number))?;
        }
        for (number, entry) in entries {
            cluster.link_entry(entry).map_err(at(number))?;
        }
        for (number, pairs) in variables {
            pairs.chunks(2).try_for_each(|pair| cluster.set_variable(pair)).map_err(at(number))?;
        }
        Ok(cluster)
    }

    fn add_entry(&mut self, Entry { node, is_me, slots, .. }: &Entry) -> Parsed<()> {
        if *is_me && node.id != self.id() {
            return Err("a second node has the flag 'myself'".into());
        } else if let Some(slot) = (slots & self.slots.assigned()).iter().next() {
            return Err(format!("slot {slot} has two owners"));
        } else if !node.is_master() && !slots.is_empty() {
            return Err("a replica has slots".into());
        }
        if !is_me {
            self.nodes.insert(node.id, node.clone());
        }
        self.set_condition(node.id, if *is_me { Condition::Working } else { node.condition });
        self.slots.assign(slots, Some(node.id));
        self.current_epoch = self.current_epoch.max(node.epoch);
        Ok(())
    }

    /// Takes in what refers to other lines.
    fn link_entry(&mut self, Entry { node, is_me, moves, .. }: Entry) -> Parsed<()> {
        self.set_role(node.id, node.role);
        if !is_me {
            return Ok(());
        }
        let mut named =
            moves.migrating.values().chain(moves.importing.values()).copied().chain(node.master());
        if let Some(id) = named.find(|id| !self.nodes.contains_key(id)) {
            return Err(format!("node {id} has no line of its own"));
        } else if !node.is_master() && node.master().is_none_or(|master| master == node.id) {
            return Err("this node is a replica, but of no other node".into());
        }
        self.moves = Moves { imported_at: self.now, ..moves };
        Ok(())
    }

    fn set_variable(&mut self, pair: &[&str]) -> Parsed<()> {
        match *pair {
            ["currentEpoch", value] => self.current_epoch = self.current_epoch.max(epoch(value)?),
            ["lastVoteEpoch", value] => self.failover.last_vote_epoch = epoch(value)?,
            [IMPORTED_SLOTS, list] => {
                self.moves.imported = list.split(',').map(range).collect::<Parsed<_>>()?
            }
            [LEFT_SHARD, _] => self.leave_promise(),
            [LEGACY, list] => {
                let words = Vec::from_iter(list.split(',').filter(|word| !word.is_empty()));
                self.in_sync.legacy = Some(Legacy::parse(&words)?);
            }
            [RECORD, word] => {
                let (shard, arbiter) = word.split_once('/').unwrap_or((word, ""));
                let arbiter = Arbiter::parse(arbiter).ok_or_else(|| invalid("record", word))?;
                self.current_epoch = self.current_epoch.max(arbiter.term());
                self.in_sync.arbiters.insert(id(shard)?, arbiter);
            }
            [name, _] => tracing::info!("the cluster's variable {name:?} means nothing here"),
            _ => return Err(format!("{:?} has no value", pair[0])),
        }
        Ok(())
    }
}

fn at(line: usize) -> impl Fn(String) -> ConfError {
    move |fault| ConfError::Line(line, fault)
}

fn entry(words: &[&str], config: &Config, now: Millis) -> Parsed<Entry> {
    let [name, place, flags, master, _pinged, _answered, claimed_in, _link, slots @ ..] = words
    else {
        return Err(format!("a node needs 8 fields, and this has {}", words.len()));
    };
    let (mut node, mut is_me) = (located(id(name)?, place, config.is_bus_tls)?, false);
    for flag in flags.split(',') {
        match flag {
            "myself" => is_me = true,
            "slave" => node.role = Role::Replica((*master != "-").then(|| id(master)).transpose()?),
            "fail" => node.condition = Condition::Failed(now),
            "nofailover" => node.no_failover = true,
            "noaddr" => node.address = Address::default(),
            "master" | "fail?" | "handshake" | "noflags" => {}
            _ => return Err(invalid("flag", flag)),
        }
    }
    // Ports mean nothing without a host, and are written back with `noaddr`.
    if node.address.host.is_empty() && !is_me {
        node.address = Address::default();
    }
    // A replica's line has its master's epoch.
    node.epoch = Some(epoch(claimed_in)?).filter(|_| node.is_master()).unwrap_or(0);
    let (slots, moves) = read_slots(slots)?;
    Ok(Entry { node, is_me, slots, moves })
}

/// Reads the ranges of slots and the open moves that end a node's line.
pub(crate) fn read_slots(words: &[&str]) -> Parsed<(SlotSet, Moves)> {
    let (mut ranges, mut moves) = (Vec::new(), Moves::default());
    for word in words {
        let open_move = word.strip_prefix('[').and_then(|word| word.strip_suffix(']'));
        if let Some((number, target)) = open_move.and_then(|text| text.split_once("->-")) {
            moves.migrating.insert(slot(number)?, id(target)?);
        } else if let Some((number, source)) = open_move.and_then(|text| text.split_once("-<-")) {
            moves.importing.insert(slot(number)?, id(source)?);
        } else {
            ranges.push(range(word)?);
        }
    }
    Ok((ranges.into_iter().collect(), moves))
}

/// Reads `host:port[@bus-port][,hostname[,name=value]...]`.
fn located(name: NodeId, place: &str, is_bus_tls: bool) -> Parsed<Node> {
    let mut fields = place.split(',');
    let first = fields.next().unwrap_or_default();
    let mut node = Node::new(name, address(first).ok_or_else(|| invalid("address", first))?);
    let word = |text: &str| plain_word(text.as_bytes()).unwrap_or_default().into();
    let port = |text: &str| text.parse().map_err(|_| invalid("port", text));
    // Before Redis 7.2, a file had one port.
    let has_both = place.contains(",tls-port=") || place.contains(",tcp-port=");
    node.address = node.address.swapped_if(is_bus_tls && !has_both);
    node.hostname = word(fields.next().unwrap_or_default());
    for field in fields {
        match field.split_once('=').ok_or_else(|| invalid("field", field))? {
            ("shard-id", shard) => node.shard = id(shard)?,
            ("nodename", text) => node.human_name = word(text),
            ("tls-port", text) => node.address.tls_port = port(text)?,
            // A cluster that uses TLS puts that port first.
            ("tcp-port", text) => {
                node.address =
                    Address { port: port(text)?, tls_port: node.address.port, ..node.address };
            }
            _ => {}
        }
    }
    Ok(node)
}

fn address(text: &str) -> Option<Address> {
    let (host, ports) = text.rsplit_once(':')?;
    let (port, bus_port) =
        ports.split_once('@').map_or((ports, None), |(port, bus)| (port, Some(bus)));
    let port: u16 = port.parse().ok()?;
    let bus_port = bus_port.map_or(port.checked_add(BUS_PORT_OFFSET), |text| text.parse().ok())?;
    Some(Address { host: Host::parse(host.as_bytes())?, port, tls_port: 0, bus_port })
}

fn range(text: &str) -> Parsed<RangeInclusive<Slot>> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let range = slot(first)?..=slot(last)?;
    if range.is_empty() { Err(invalid("range of slots", text)) } else { Ok(range) }
}

fn slot(text: &str) -> Parsed<Slot> {
    text.parse().ok().filter(|&slot| slot < SLOTS).ok_or_else(|| invalid("slot", text))
}

fn id(text: &str) -> Parsed<NodeId> {
    NodeId::parse(text.as_bytes()).ok_or_else(|| invalid("node id", text))
}

fn epoch(text: &str) -> Parsed<Epoch> {
    let number = text.parse::<i64>().ok();
    number.and_then(|number| number.try_into().ok()).ok_or_else(|| invalid("epoch", text))
}

fn invalid(what: &str, text: &str) -> String {
    format!("{:?} is not a valid {what}", text.chars().take(80).collect::<String>())
}
