//! Transcripts, with replies taken from Redis 8.8.

use bytes::BytesMut;
use resp_proto::{Frame, FrameParser};

use super::*;
use crate::nodes_conf::tests::{FILE, load, with_ids};
use crate::{Config, EndpointType};

/// Has two keys, in slot 9.
struct TwoKeys;

impl Server for TwoKeys {
    fn has_keys(&self) -> bool {
        true
    }

    fn count_keys(&self, slot: Slot) -> usize {
        self.list_keys(slot, usize::MAX).len()
    }

    fn list_keys(&self, slot: Slot, limit: usize) -> Vec<Vec<u8>> {
        ["x", "y"].into_iter().filter(|_| slot == 9).take(limit).map(Vec::from).collect()
    }

    fn queued_bytes(&self, _: LinkId) -> usize {
        0
    }
}

fn render(frame: &Frame) -> String {
    match frame {
        Frame::Array(items) => {
            format!("[{}]", items.iter().map(render).collect::<Vec<_>>().join(" "))
        }
        Frame::Int(number) => number.to_string(),
        Frame::Null => "nil".into(),
        text => String::from_utf8_lossy(text.as_bytes().unwrap()).into_owned(),
    }
}

fn run(cluster: &mut Cluster, command: &str) -> String {
    let mut out = ReplyBuf::default();
    match cluster.command(&command.split_whitespace().collect::<Vec<_>>(), &TwoKeys, &mut out, 0) {
        Ok(()) => render(
            &FrameParser::default().parse(&mut BytesMut::from(out.drain())).unwrap().unwrap(),
        ),
        Err(refusal) => refusal.to_string(),
    }
}

fn check(cluster: &mut Cluster, transcript: &str) {
    for (command, expected) in with_ids(transcript).lines().filter_map(|line| line.split_once('|'))
    {
        assert_eq!(run(cluster, command), expected.trim(), "{command}");
    }
}

#[test]
fn refusals_come_in_the_order_of_redis_and_change_nothing() {
    let mut cluster = load(FILE).unwrap();
    check(&mut cluster, "
        meet x 1                        | ERR Invalid node address specified: x:1
        meet 127.0.0.1 x                | ERR Invalid base port specified: x
        meet 127.0.0.1 1 x              | ERR Invalid bus port specified: x
        meet 127.0.0.1 60000            | ERR Invalid node address specified: 127.0.0.1:60000
        Meet 127.0.0.1 1 2 3            | ERR unknown subcommand or wrong number of arguments for 'Meet'. Try CLUSTER HELP.
        addslots 1 16384                | ERR Invalid or out of range slot
        addslots 5001 1                 | ERR Slot 1 is already busy
        delslots 1 1                    | ERR Slot 1 specified multiple times
        delslotsrange 4000 6000         | ERR Slot 5001 is already unassigned
        addslotsrange 1 2 3             | ERR wrong number of arguments for 'cluster|addslotsrange' command
        addslotsrange 5 2               | ERR start slot number 5 is greater than end slot number 2
        addslotsrange 5 6 3 2           | ERR Slot 5 is already busy
        flushslots                      | ERR DB must be empty to perform CLUSTER FLUSHSLOTS.
        count-failure-reports x         | ERR Unknown node x
        countkeysinslot x               | ERR value is not an integer or out of range
        countkeysinslot -1              | ERR Invalid slot
        getkeysinslot 1 -1              | ERR Invalid slot or number of keys
        failover x                      | ERR syntax error
        failover                        | ERR You should send CLUSTER FAILOVER to a replica
        forget <a>                      | ERR I tried hard but I can't forget myself...
        forget <e>                      | ERR Unknown node <e>
        replicate <a>                   | ERR Can't replicate myself
        replicate <c>                   | ERR I can only replicate a master, not a replica.
        replicate <b>                   | ERR To set a master the node must be empty and without assigned slots.
        replicas <c>                    | ERR The specified node is not a master
        reset x                         | ERR syntax error
        reset hard                      | ERR CLUSTER RESET can't be called with master nodes containing keys
        set-config-epoch -1             | ERR Invalid config epoch specified: -1
        set-config-epoch 1              | ERR The user can assign a config epoch only when the node does not know any other node.
        setslot 1 stable x              | ERR Invalid CLUSTER SETSLOT action or number of arguments. Try CLUSTER HELP
        setslot 1 node x                | ERR Unknown node x
        setslot 1 migrating x           | ERR I don't know about node x
        setslot 1 migrating <c>         | ERR Target node is not a master
        setslot 6001 migrating <b>      | ERR I'm not the owner of hash slot 6001
        setslot 1 importing <b>         | ERR I'm already the owner of hash slot 1
        setslot 9 node <b>              | ERR Can't assign hashslot 9 to a different node while I still hold keys for this hash slot.
        slot-stats slotsrange 2 1       | ERR Start slot number 2 is greater than end slot number 1
        slot-stats orderby cpu-usec     | ERR Unrecognized sort metric for ORDERBY.
        slot-stats orderby key-count limit    | ERR syntax error
        slot-stats orderby key-count asc desc | ERR Multiple filters of the same type are disallowed.
    ");
    assert_eq!(cluster.nodes_conf(), with_ids(FILE));
}

#[test]
fn a_replica_refuses_what_is_for_masters() {
    let file = "<a> :1@2 myself,slave <b> 0 0 0 connected\n<b> ::1:3@4 master - 0 0 1 connected 0";
    check(
        &mut load(file).unwrap(),
        "
        forget <b>       | ERR Can't forget my master!
        setslot 1 stable | ERR Please use SETSLOT only with masters.
        addslots 1       | ERR Only a master can be given slots
        failover         | ERR Master is down or failed, please use CLUSTER FAILOVER FORCE
    ",
    );
}

#[test]
fn reports_have_the_shapes_that_clients_parse() {
    let mut cluster = load(FILE).unwrap();
    check(&mut cluster, "
        keyslot {a}b             | 15495
        myshardid                | <1>
        countkeysinslot 9        | 2
        getkeysinslot 9 1        | [x]
        slot-stats slotsrange 5000 5003      | [[5000 [key-count 0]] [5002 [key-count 0]]]
        slot-stats orderby key-count limit 2 | [[9 [key-count 2]] [0 [key-count 0]]]
        replicas <b>             | [<c> ::1:7002@17002 slave,nofailover <b> 0 0 3 disconnected]
        delslots 5002            | OK
        forget <d>               | OK
        forget <d>               | OK
        slots                    | [[0 5000 [127.0.0.1 7000 <a> []]] [5003 16383 [127.0.0.1 7001 <b> [hostname two.example]]]]
    ");
    let shards = "[[slots [0 5000] nodes [[id <a> port 7000 ip 127.0.0.1 endpoint 127.0.0.1 role master \
        replication-offset 0 health online]]] [slots [5003 16383] nodes [[id <b> port 7001 tls-port 8 \
        ip 127.0.0.1 endpoint 127.0.0.1 hostname two.example role master replication-offset 0 health online] \
        [id <c> port 7002 ip ::1 endpoint ::1 role replica replication-offset 0 health loading]]]]";
    assert_eq!(run(&mut cluster, "shards"), with_ids(shards));
    let info = "cluster_state:fail\r\ncluster_slots_assigned:16382\r\ncluster_slots_ok:16382\r\n\
        cluster_slots_pfail:0\r\ncluster_slots_fail:0\r\ncluster_known_nodes:3\r\ncluster_size:2\r\n\
        cluster_current_epoch:7\r\ncluster_my_epoch:4\r\ncluster_stats_messages_sent:0\r\n";
    assert!(run(&mut cluster, "info").starts_with(info));

    for (endpoint_type, expected) in [
        (EndpointType::Hostname, "[? 7000 <a> [ip 127.0.0.1]]] [5003 16383 [two.example 7001"),
        (EndpointType::Unknown, "[nil 7001 <b> [ip 127.0.0.1 hostname two.example]]"),
    ] {
        cluster.configure(Config { endpoint_type, ..Config::on_port(7000) }, 0);
        assert!(run(&mut cluster, "slots").contains(&with_ids(expected)));
    }
}

#[test]
fn a_lone_node_counts_its_epochs_as_redis_does() {
    check(
        &mut load("").unwrap(),
        "
        bumpepoch          | BUMPED 1
        bumpepoch          | STILL 1
        set-config-epoch 5 | ERR Node config epoch is already non-zero
    ",
    );
}

#[test]
fn the_last_epoch_is_never_passed_so_the_file_still_loads() {
    let last = crate::LAST_EPOCH;
    let mut cluster =
        load(&FILE.replace("currentEpoch 7", &format!("currentEpoch {last}"))).unwrap();
    assert_eq!(run(&mut cluster, "bumpepoch"), format!("BUMPED {last}"));
    assert_eq!(load(&cluster.nodes_conf()).unwrap().config_epoch(), last);
}
