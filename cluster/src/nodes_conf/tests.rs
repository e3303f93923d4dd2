use super::*;
use crate::{Cluster, Config};

/// `<a>` stands for an id of forty `a`s.
pub(crate) fn with_ids(text: &str) -> String {
    let expand = |text: String, letter: char| {
        text.replace(&format!("<{letter}>"), &letter.to_string().repeat(40))
    };
    "abcde12".chars().fold(text.into(), expand)
}

pub(crate) const FILE: &str = "\
<a> 127.0.0.1:7000@17000,,tls-port=0,shard-id=<1> myself,master - 0 0 4 connected 0-5000 5002 [5->-<b>] [6000-<-<b>]
<c> ::1:7002@17002,,tls-port=0,shard-id=<2> slave,nofailover <b> 0 0 3 disconnected
<b> 127.0.0.1:7001@9,two.example,tls-port=8,nodename=dos,shard-id=<2> master - 0 0 3 disconnected 5003-16383
<d> :0@0,,tls-port=0,shard-id=<d> master,fail,noaddr - 0 0 1 disconnected
vars currentEpoch 7 lastVoteEpoch 6 importedSlots 1-2,9
";

pub(crate) fn load(text: &str) -> Result<Cluster, ConfError> {
    Cluster::load(with_ids(text).as_bytes(), Config::on_port(7000), 0, 0)
}

#[test]
fn a_file_reads_back_however_an_editor_saved_it() {
    let untidy =
        format!("\u{feff}\n{}\n\n", FILE.replace('\n', " \r\n").replace(" 0 0 ", "\t0  0 "));
    for text in [FILE, FILE.trim_end(), &untidy, &FILE.replace('\n', " # né\r")] {
        assert_eq!(load(text).unwrap().nodes_conf(), with_ids(FILE));
    }
    assert_eq!(load(" \r\n").unwrap().known_nodes(), 1);
}

#[test]
fn a_node_without_a_host_has_no_ports_either() {
    let file = FILE.replace(":0@0", ":1@2").replace(",noaddr", "");
    assert_eq!(load(&file).unwrap().nodes_conf(), with_ids(FILE));
}

#[test]
fn what_a_replica_would_take_over_reads_back() {
    for legacy in [",", "0-9,12,[3->-<b>],[10-<-<e>],", ",[10-<-<b>],"] {
        let file = FILE.replace("1-2,9", &format!("1-2,9 mastersSlots {legacy}"));
        assert_eq!(load(&file).unwrap().nodes_conf(), with_ids(&file));
    }
}

#[test]
fn the_fields_of_valkey_and_the_addresses_of_old_versions_are_understood() {
    let file = "<a> :0@0,,availability-zone=z,client-ipv4=10.0.0.1,shard-id=<1> myself,master - 0 0 0 connected\n\
                <b> 127.0.0.1:7001 master,fail? - 5 6 2 connected 1\nvars currentEpoch 0 lastVoteEpoch 0 new 1";
    let expected = "<a> :7000@17000,,tls-port=0,shard-id=<1> myself,master - 0 0 0 connected\n\
                    <b> 127.0.0.1:7001@17001,,tls-port=0,shard-id=<b> master - 0 0 2 disconnected 1\n\
                    vars currentEpoch 2 lastVoteEpoch 0\n";
    assert_eq!(load(file).unwrap().nodes_conf(), with_ids(expected));
}

#[test]
fn a_fault_is_named_with_its_line() {
    for (right, wrong, expected) in [
        ("myself,", "", "no line has the flag 'myself'"),
        ("vars", "v\0", "it is not text in ASCII or UTF-8"),
        ("<d> :0@0", "D :0@0", "line 4: \"D\" is not a valid node id"),
        ("<d> :0@0", "<b> :0@0", "line 4: node <b> is listed twice"),
        (
            "vars",
            "<a> :0@0 myself,slave <b> 0 0 0 connected\nvars",
            "line 5: node <a> is listed twice",
        ),
        (":0@0", ":0@x", "line 4: \":0@x\" is not a valid address"),
        ("fail,", "myself,", "line 4: a second node has the flag 'myself'"),
        ("fail,", "odd,", "line 4: \"odd\" is not a valid flag"),
        (" 1 disconnected", "", "line 4: a node needs 8 fields, and this has 6"),
        ("5003-", "5002-", "line 3: slot 5002 has two owners"),
        ("16383", "16384", "line 3: \"16384\" is not a valid slot"),
        ("16383", "3", "line 3: \"5003-3\" is not a valid range of slots"),
        ("3 disconnected\n", "3 disconnected 5001\n", "line 2: a replica has slots"),
        ("5->-<b>", "5->-<e>", "line 1: node <e> has no line of its own"),
        ("Epoch 6", "Epoch -6", "line 5: \"-6\" is not a valid epoch"),
        (" 1-2,9", "", "line 5: \"importedSlots\" has no value"),
    ] {
        assert_eq!(
            load(&FILE.replace(right, wrong)).err().unwrap().to_string(),
            with_ids(expected)
        );
    }
}
