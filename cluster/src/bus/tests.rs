use bytes::BytesMut;

use super::*;
use crate::{Cluster, Config, Host, NoKeys};

fn id(letter: u8) -> NodeId {
    NodeId([letter; 40])
}

fn header() -> Header {
    Header {
        sender: id(b'a'),
        address: Address { host: Host::default(), port: 7000, tls_port: 0, bus_port: 17000 },
        flags: Flags(Flags::MASTER | Flags::MYSELF),
        master: None,
        current_epoch: 2,
        config_epoch: 1,
        slots: (0..=9).into(),
        offset: 3,
        is_up: false,
        is_paused: false,
        is_forced: false,
        reads_extensions: true,
        knows_records: false,
        is_bound: false,
    }
}

fn samples(sender: NodeId, other: NodeId) -> Vec<Message> {
    let address = Address { host: Host::parse(b"::1").unwrap(), port: 1, tls_port: 2, bus_port: 3 };
    let gossip = Gossip { id: other, address, flags: Flags(5), awaited_since: 6, answered_at: 7 };
    let extensions = vec![
        Extension::Hostname("8.bytes.".into()),
        Extension::HumanName("uno".into()),
        Extension::Forgotten(id(b'f'), 59),
        Extension::Shard(id(b'5')),
    ];
    let news = News { gossip: vec![gossip], extensions };
    let publish = |is_sharded| {
        Body::Publish(Publication { is_sharded, channel: "c".into(), payload: "hi".into() })
    };
    let bodies = [
        Body::Meet(News::default()),
        Body::Ping(news.clone()),
        Body::Pong(news),
        Body::Fail(other),
        publish(false),
        Body::VoteRequest,
        Body::Vote,
        Body::Update(Claim { owner: other, epoch: 9, slots: (5..=16383).into() }),
        Body::StartManualFailover,
        Body::Other(77),
        Body::InSync(Note { shard: other, topic: Topic::Ask(12) }),
        Body::InSync(Note { shard: other, topic: Topic::Question(13) }),
        Body::InSync(Note { shard: other, topic: Topic::Held(13) }),
    ];
    let master = Header { sender, ..header() };
    let replica = Header {
        master: Some(other),
        address,
        is_paused: true,
        is_forced: true,
        knows_records: true,
        is_bound: true,
        ..master.clone()
    };
    let full = |body: Body| {
        [&master, &replica].map(|it| Message { header: Some(it.clone()), body: body.clone() })
    };
    bodies
        .into_iter()
        .flat_map(full)
        .chain([Message { header: None, body: publish(true) }])
        .collect()
}

#[test]
fn every_message_reads_back_however_it_is_cut() {
    let messages = samples(id(b'a'), id(b'b'));
    assert!(messages.iter().all(|message| message.encode().len() == message.encoded_len()));
    let wire: Vec<u8> = messages.iter().flat_map(Message::encode).collect();
    for piece in [3, 1000, wire.len()] {
        let (mut input, mut read) = (BytesMut::new(), Vec::new());
        for bytes in wire.chunks(piece) {
            input.extend_from_slice(bytes);
            read.extend(std::iter::from_fn(|| decode(&mut input).unwrap()));
        }
        assert_eq!(read, messages);
    }
}

/// The fields are where a capture of Redis 8.8 has them.
#[test]
fn a_ping_has_the_bytes_of_redis_and_its_secret_is_passed_over() {
    let mut wire = b"RCmb\0\0\x08\xe8\0\x01\x1b\x58\0\0\0\0".to_vec();
    wire.extend([2u64, 1, 3].iter().flat_map(|number| number.to_be_bytes()));
    wire.extend([b'a'; 40].iter().chain(b"\xff\x03"));
    wire.resize(2214, 0);
    wire.extend(b"\0\x01".iter().chain(&[0; 32]).chain(b"\x42\x68\0\x11\x01\x04\0\0"));
    wire.extend(b"\0\0\0\x18\0\0\0\0a.example\0\0\0\0\0\0\0");
    let news =
        News { gossip: Vec::new(), extensions: vec![Extension::Hostname("a.example".into())] };
    let message = Message { header: Some(header()), body: Body::Ping(news) };
    assert!(message.encode() == wire);

    wire.extend(b"\0\0\0\x30\0\x04\0\0".iter().chain(&[b'7'; 40]));
    (wire[6], wire[7], wire[2215]) = (0x09, 0x18, 2);
    assert_eq!(decode(&mut wire[..].into()), Ok(Some(message)));
}

#[test]
fn what_cannot_be_a_message_is_refused_as_soon_as_that_shows() {
    let refusal = |bytes: &[u8]| decode(&mut bytes.into()).unwrap_err();
    assert_eq!(refusal(b"*"), Malformed::Signature);
    assert_eq!(refusal(b"RCmb\0\0\x09\0\0\x02\0\0\0\0\0\0"), Malformed::Version(2));
    assert_eq!(refusal(b"RCmb\x7f\0\0\0\0\x01\0\0\0\0\0\0"), Malformed::Length);
    assert_eq!(refusal(b"RCmb\0\0\0\x0f\0\x01\0\0\0\0\0\0"), Malformed::Length);
    assert_eq!(refusal(b"RCmb\0\0\0\x10\0\x01\0\0\x80\0\0\0"), Malformed::Field("kind"));
    let meet = samples(id(b'a'), id(b'b'))[0].encode();
    let with = |at: usize, byte| refusal(&[&meet[..at], &[byte], &meet[at + 1..]].concat());
    assert_eq!([with(15, 1), with(2215, 1)], [Malformed::Length; 2]);
    assert_eq!(with(16, 0xff), Malformed::Field("epoch"));
    assert_eq!(with(40, b'\n'), Malformed::Field("node id"));
    assert_eq!(with(2168, b' '), Malformed::Field("address"));
}

#[test]
fn damaged_messages_leave_a_node_running_with_a_file_that_it_can_load() {
    let file = format!(
        "{} :1@2 myself,master - 0 0 1 connected 20-30\n{} ::1:3@4 master - 0 0 0 connected 0-9\n\
         {} ::1:5@6 slave {0} 0 0 0 connected",
        id(b'0'),
        id(b'a'),
        id(b'b')
    );
    let (ip, config, ids) =
        ("::1".parse().unwrap(), Config::on_port(1), [b'0', b'a', b'b', b'c'].map(id));
    for seed in 0..300 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut cluster = Cluster::load(file.as_bytes(), config.clone(), seed, 0).unwrap();
        let mut links = vec![cluster.accept(ip, ip, 0)];
        for now in (0..30).map(|step| step * 300) {
            let choices = samples(ids[rng.usize(..4)], ids[rng.usize(..4)]);
            let mut wire = rng.choice(choices).unwrap().encode();
            for _ in 0..rng.usize(..3) {
                // The slots in the middle can take any value.
                let at = rng.usize(..wire.len().min(90));
                let at =
                    if rng.bool() { at } else { wire.len() - 1 - rng.usize(..wire.len().min(400)) };
                wire[at] = rng.u8(..);
            }
            if let Ok(Some(message)) = decode(&mut wire[..].into()) {
                cluster.receive(links[rng.usize(..links.len())], &message, now);
            }
            cluster.tick(now);
            while let Some(action) = cluster.poll() {
                if let crate::Action::Connect(link, _) = action {
                    cluster.link_opened(link, now);
                    links.extend([link, cluster.accept(ip, ip, now)]);
                }
            }
        }
        for report in ["NODES", "SLOTS", "SHARDS", "LINKS", "INFO"] {
            cluster.command(&[report], &NoKeys, &mut Default::default(), 9000).unwrap();
        }
        let saved = cluster.nodes_conf();
        assert_eq!(
            Cluster::load(saved.as_bytes(), config.clone(), 0, 0).err(),
            None,
            "{seed}: {saved}"
        );
    }
}
