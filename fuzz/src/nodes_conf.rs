//! A `nodes.conf` is refused, or gives a node that can run, and whose own file reads back.

use cluster::{Cluster, Config};
use fastrand::Rng;

use crate::bus::{self, Node, START};
use crate::mutation::{pick_word, replace_number, splice};

const TOKENS: &str = "myself, master slave ,fail ,fail? ,handshake ,noaddr ,nofailover noflags \
    ,tls-port=1 ,tcp-port=1 ,nodename=n ,shard-id= [1->- [2-<- vars importedSlots hasLeftShard";

pub fn check(input: &[u8]) {
    match Cluster::load(input, Config::on_port(7000), 0, START) {
        Ok(cluster) => {
            let file = cluster.nodes_conf();
            assert_eq!(stated(&reload(&file).nodes_conf()), stated(&file));
            let mut node = Node::new(cluster);
            node.pass(1000);
            node.check_reports();
        }
        Err(error) => assert!(!error.to_string().is_empty()),
    }
}

/// The fields of a file, but for a replica's shard and epoch. Those are taken from its master's line,
/// which may itself be a replica's.
fn stated(file: &str) -> Vec<&str> {
    let fields = file.lines().flat_map(|line| {
        let is_replica = line.split(' ').nth(2).is_some_and(|flags| flags.contains("slave"));
        let words = line.split(' ').enumerate().filter(move |&(at, _)| !(is_replica && at == 6));
        let fields = words.flat_map(|(_, word)| word.split(','));
        fields.filter(move |field| !(is_replica && field.starts_with("shard-id=")))
    });
    fields.collect()
}

/// Loads a file that we wrote.
pub(crate) fn reload(file: &str) -> Cluster {
    let loaded = Cluster::load(file.as_bytes(), Config::on_port(7000), 0, START);
    loaded.unwrap_or_else(|error| panic!("{error} in\n{file}"))
}

pub fn sample(rng: &mut Rng) -> Vec<u8> {
    bus::run(&bus::sample(rng)).cluster.nodes_conf().into()
}

pub fn edit(input: &mut Vec<u8>, rng: &mut Rng) -> bool {
    let (token, id) = (pick_word(rng, TOKENS), bus::id(rng.u8(..)));
    match rng.u8(..10) {
        0 => splice(input, rng, token.as_bytes(), 6),
        1 => return replace_number(input, rng),
        2 | 3 => {
            let is_id = |word: &[u8]| cluster::NodeId::parse(word).is_some();
            let starts = input.windows(40).enumerate().filter(|(_, word)| is_id(word));
            let Some((at, _)) = rng.choice(Vec::from_iter(starts)) else { return false };
            input[at..at + 40].copy_from_slice(id.as_str().as_bytes());
        }
        _ => return false,
    }
    true
}
