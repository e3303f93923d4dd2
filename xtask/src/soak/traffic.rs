//! The soak's clients: some that stay, and a stream of visitors that leave in every way.
//!
//! Commands are [templates](crate::bench::Template). `{1000M}` makes a name that is ever new.

use std::io::{self, Read, Write};
use std::net::TcpStream;

use anyhow::{Result, bail};
use fastrand::Rng;
use resp_proto::Frame;
use testbed::{Client, Server};

use crate::bench::Template;

const OPENING: &str = "XGROUP CREATE stream readers $ MKSTREAM";

/// From one lasting client. Keys that expire or are evicted come first, and then collections that
/// stay while their elements change.
const STEADY: &[&str] = &[
    "SET s:{1000M} {600B} EX 3600; SET s:{1000M} {3KiB} EX 3600; SET t:{1000M} {40B} PX 1{#999}",
    "SET s:{1000M} {100B} EX 3600; APPEND s:{@1} {900B}; RENAME s:{@1} r:{@1}; GET r:{@1}",
    "INCR n:{1000M}; PEXPIRE n:{@1} 1{#999}; SETBIT b:{@1} {#40K} 1; EXPIRE b:{@1} 3600",
    "HSET h:{1000M} {#1M}*20; EXPIRE h:{@1} 3600; HSETEX h:{@1} PX 1{#99} FIELDS 1 f {80B}",
    "RPUSH l:{1000M} {50B}*40; EXPIRE l:{@1} 3600; COPY l:{@1} c:{@1}; UNLINK l:{@1}",
    "SADD e:{1000M} m{#1M}*140; EXPIRE e:{@1} 3600; SPOP e:{@1} 5",
    "ZADD z:{1000M} {#1M}*280; EXPIRE z:{@1} 3600; ZRANGE z:{@1} 0 9",
    "XADD x:{1000M} * f {99B}; XGROUP CREATE x:{@1} g 0; XREADGROUP GROUP g c STREAMS x:{@1} >; \
     EXPIRE x:{@1} 3600",
    "PFADD p:{1000M} {#1M}*20; GEOADD g:{@1} {#90} {#80} a; PEXPIRE p:{@1} 500; EXPIRE g:{@1} 9",
    "LPUSH list {60B}*10; LTRIM list 0 2999",
    "ZADD zset {1000M} m{@1}; ZADD zset {#1000M} m{#2K}; ZREMRANGEBYRANK zset {#300} -300",
    "SADD set {#2K}x*10; SPOP set 5; HSETEX hash EX 9 FIELDS 10 f{1000M}*20",
    "XADD stream MAXLEN 500 * f {50B}; XREADGROUP GROUP readers c{20} STREAMS stream >; \
     XGROUP DELCONSUMER stream readers c{20}",
    "EVAL return(redis.call('SETEX',KEYS[1],1,cjson.encode(ARGV)..{#1000M})) 1 v:{1000M} a",
    "WATCH w:{1000M} unwritten:{@1}; MULTI; SET w:{@1} a PX 900; INCR counter:{100}; EXEC",
    "PUBLISH news:{20} {200B}; PUBLISH news:{1000M} a; SPUBLISH shard:{20} {10KiB}",
    "RPUSH queue:{20} a; PEXPIRE queue:{@1} 50; ZADD ranks:{@1} 1 a; SET cached:{200} {30B} EX 5",
    "SCAN 0 COUNT 20; RANDOMKEY; GET missing:{1000M}; SORT set ALPHA LIMIT 0 1 BY nosort",
];
const STEADY_PER_STEP: usize = 8;

/// What a lasting client keeps sending while it takes whatever comes.
const LISTENERS: &[&str] = &[
    "UNSUBSCRIBE; PUNSUBSCRIBE; SUBSCRIBE news:{20} news:{1000M}; PSUBSCRIBE {1000M}* __key*",
    "HELLO 3; CLIENT TRACKING ON; MGET cached:{200} missing:{1000M}",
    "BLPOP queue:{20} queue:{1000M} 0.005",
];

/// What a visitor sends and has answered, and then what it sends and never reads the reply to.
const VISITS: &[[&str; 2]] = &[
    ["CLIENT SETNAME n{1000M}; CLIENT SETINFO LIB-NAME l{@1}; INFO", "QUIT"],
    ["SUBSCRIBE news:{20}", "SUBSCRIBE news:{1000M}*5; SSUBSCRIBE shard:{20} shard:{1000M}"],
    ["PSUBSCRIBE news:*", "PSUBSCRIBE news:{1000M}* *:{1000M} ?{1000M}"],
    ["HELLO 3; CLIENT TRACKING ON; MGET cached:{200}*3 missing:{1000M}", "PING"],
    ["HELLO 3; CLIENT TRACKING ON BCAST PREFIX cached: PREFIX p{1000M}", "PING"],
    ["WATCH counter:{100} unwritten:{1000M}*3; MULTI; SET a {2KiB}", "GET a"],
    ["PING", "BLPOP queue:{20} queue:{1000M} 0"],
    ["PING", "BLMOVE queue:{1000M} queue:{20} LEFT LEFT 0.{#9}1; BZPOPMIN ranks:{20} 3600"],
    ["PING", "XREAD BLOCK 0 STREAMS x:{1000M} $; PING"],
    ["SET n:{1000M} 1 EX 1", "WAIT 9 0"],
    ["SET n:{1000M} 1 EX 1", "WAITAOF 1 9 {#2K}"],
    ["PING", "LRANGE list 0 -1; LRANGE list 0 -1; HGETALL hash"],
    ["PING", "EVAL error('e{1000M}') 0; EVAL {1000M} 0; NOSUCH{1000M}; AUTH u{1000M} wrong"],
    ["ACL SETUSER u{1000M} on nopass ~k{@1}* +get; ACL DELUSER u{@1}", "SELECT {#16}"],
    ["PING", "SET t:{1000M} {100KiB} PX 50"],
];
/// Each new visitor takes the place of a random one of these.
const VISITORS: usize = 64;

pub struct Traffic<'a> {
    master: &'a Server,
    rng: Rng,
    client: Client,
    steady: Vec<Template>,
    listeners: Vec<(TcpStream, Template)>,
    visits: Vec<[Template; 2]>,
    visitors: Vec<TcpStream>,
}

impl<'a> Traffic<'a> {
    pub fn start(master: &'a Server, rng: Rng) -> Result<Self> {
        master.run(OPENING)?;
        let listener = |text| Ok((master.connect()?.into_socket(), Template::parse(text)?));
        let visit =
            |[first, last]: [&str; 2]| Ok([Template::parse(first)?, Template::parse(last)?]);
        Ok(Self {
            master,
            rng,
            client: master.connect()?,
            steady: STEADY.iter().copied().map(Template::parse).collect::<Result<_>>()?,
            listeners: LISTENERS.iter().copied().map(listener).collect::<Result<_>>()?,
            visits: VISITS.iter().copied().map(visit).collect::<Result<_>>()?,
            visitors: Vec::new(),
        })
    }

    pub fn step(&mut self) -> Result<()> {
        let rng = &mut self.rng;
        let chosen: Vec<_> =
            (0..STEADY_PER_STEP).map(|_| &self.steady[rng.usize(..STEADY.len())]).collect();
        converse(&mut self.client, &chosen, rng)?;
        if rng.usize(..10) == 0 {
            self.replace_function()?;
            self.listen()?;
        }
        self.visit()
    }

    fn replace_function(&mut self) -> Result<()> {
        let name = format!("f{}", self.rng.u32(..));
        let code = format!(
            "#!lua name=soak\nredis.register_function('{name}', function() return '{name}' end)"
        );
        self.client.ask(&["FUNCTION", "LOAD", "REPLACE", &code])?;
        self.client.ask(&["FCALL", &name, "0"]).map(drop)
    }

    fn listen(&mut self) -> Result<()> {
        for (socket, template) in &mut self.listeners {
            discard_input(socket)?;
            socket.write_all(&render(template, &mut self.rng)?)?;
        }
        Ok(())
    }

    fn visit(&mut self) -> Result<()> {
        let rng = &mut self.rng;
        let [first, last] = &self.visits[rng.usize(..VISITS.len())];
        let mut client = self.master.connect()?;
        converse(&mut client, &[first], rng)?;
        let (mut socket, request) = (client.into_socket(), render(last, rng)?);
        let breaks_off = rng.usize(..4) == 0;
        let sent = if breaks_off { rng.usize(..request.len()) } else { request.len() };
        socket.write_all(&request[..sent])?;
        self.visitors.push(socket);
        if self.visitors.len() > VISITORS {
            let mut leaver = self.visitors.swap_remove(rng.usize(..=VISITORS));
            // With input unread, closing resets the connection.
            if rng.bool() {
                discard_input(&mut leaver)?;
            }
        }
        Ok(())
    }
}

fn render(template: &Template, rng: &mut Rng) -> Result<Vec<u8>> {
    let indexes: Vec<_> = template.ranges().iter().map(|&range| rng.usize(..range)).collect();
    let mut request = Vec::new();
    template.render(&indexes, rng, &mut request)?;
    Ok(request)
}

/// Sends the `templates` at once. An error reply is an error.
fn converse(client: &mut Client, templates: &[&Template], rng: &mut Rng) -> Result<()> {
    let requests = templates.iter().map(|it| render(it, rng)).collect::<Result<Vec<_>>>()?;
    let commands = templates.iter().map(|it| it.commands()).sum();
    for reply in client.pipeline(&requests.concat(), commands)? {
        if let Frame::Error(text) = reply {
            bail!("the master replied {}", text.escape_ascii());
        }
    }
    Ok(())
}

fn discard_input(socket: &mut TcpStream) -> Result<()> {
    socket.set_nonblocking(true)?;
    match socket.read_to_end(&mut Vec::new()) {
        Err(error) if error.kind() != io::ErrorKind::WouldBlock => Err(error.into()),
        _ => Ok(socket.set_nonblocking(false)?),
    }
}
