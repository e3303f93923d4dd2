//! Servers of one process that replicate, watch and gossip with each other.

use server_bin::{Frame, Server, Setup};

use crate::{call, eventually, text};

fn master_and_replica() -> (Server, Server) {
    let master = Server::start("").unwrap();
    call(&master, "SET before 1").unwrap();
    let replica = Server::start(format!("replicaof 127.0.0.1 {}", master.port())).unwrap();
    let mut client = master.client().unwrap();
    client.call(&["SET", "after", "2"]).unwrap();
    eventually("the sync", || call(&replica, "EXISTS before after") == Ok(Frame::Int(2)));
    assert_eq!(client.call(&["WAIT", "1", "0"]), Ok(Frame::Int(1)));
    (master, replica)
}

#[test]
fn sentinels_promote_the_replica_of_a_master_that_is_dropped() {
    let ((master, replica), dir) = (master_and_replica(), tempfile::tempdir().unwrap());
    let sentinels = ["a.conf", "b.conf"].map(|name| {
        let (file, port) = (dir.path().join(name), master.port());
        let config = format!(
            "sentinel monitor m 127.0.0.1 {port} 1\nsentinel down-after-milliseconds m 1000\n"
        );
        std::fs::write(&file, config).unwrap();
        Server::start(Setup::from("sentinel").file(file).dir(&dir)).unwrap()
    });
    assert_ne!(text(&sentinels[0], "SENTINEL MYID"), text(&sentinels[1], "SENTINEL MYID"));
    eventually("the group", || {
        sentinels.iter().all(|it| text(it, "INFO sentinel").contains("slaves=1,sentinels=2"))
    });
    master.stop().unwrap();
    eventually("the failover", || call(&replica, "INCR after") == Ok(Frame::Int(3)));
    sentinels.into_iter().try_for_each(Server::stop).unwrap();
    replica.stop().unwrap();
}

#[test]
fn two_nodes_form_a_cluster() {
    let [a, b] = [(); 2].map(|()| Server::start("cluster-enabled yes").unwrap());
    call(&a, "CLUSTER ADDSLOTSRANGE 0 16383").unwrap();
    let Ok(Frame::Array(bus)) = call(&a, "CONFIG GET cluster-port") else { panic!() };
    let bus = str::from_utf8(bus[1].as_bytes().unwrap()).unwrap();
    call(&b, &format!("CLUSTER MEET 127.0.0.1 {} {bus}", a.port())).unwrap();
    let moved = format!("MOVED 15495 {}", a.address());
    eventually("gossip", || call(&b, "GET a").is_err_and(|error| error.to_string() == moved));
    [a, b].into_iter().try_for_each(Server::stop).unwrap();
}
