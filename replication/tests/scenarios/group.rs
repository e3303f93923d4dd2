//! Nodes joined by pipes in memory. A node's data is the list of the writes that it has applied, and
//! its port is its index.

use std::time::Duration;

use replication::*;
use resp_proto::{RequestParser, Scratch, write_command};

pub struct Server {
    pub node: Node,
    pub data: Vec<String>,
}

struct Pipe {
    replica: usize,
    master: usize,
    link: LinkId,
    id: ReplicaId,
    handshake: Option<Handshake>,
    up: Vec<u8>,
    down: Vec<u8>,
    expect: Expect,
    snapshot: Vec<String>,
    reader: StreamReader,
}

#[derive(Default)]
pub struct Group {
    pub servers: Vec<Server>,
    pub now: Duration,
    pub full_syncs: usize,
    /// Nothing reaches or leaves this server, though its connections stay open.
    pub frozen: Option<usize>,
    pipes: Vec<Pipe>,
    pipes_made: i64,
    writes: u64,
}

pub fn address(server: usize) -> Address {
    Address { host: "here".into(), port: server as u16 }
}

impl Group {
    /// Each server follows the one that `masters` names for it, and has synced.
    pub fn new(masters: &[Option<usize>], config: &Config) -> Self {
        let mut group = Self::default();
        for (index, master) in masters.iter().enumerate() {
            let config = Config { announced_port: index as u16, ..config.clone() };
            group.servers.push(Server { node: Node::new(config, index as u64), data: Vec::new() });
            master.inspect(|&master| group.follow(index, master));
        }
        group.run(3000);
        group
    }

    pub fn follow(&mut self, server: usize, master: usize) {
        self.servers[server].node.follow(address(master), self.now).unwrap();
    }

    /// Gives the position of the write.
    pub fn write(&mut self, server: usize, bytes: usize) -> u64 {
        self.writes += 1;
        let (value, mut command) = (format!("{:0bytes$}", self.writes), Vec::new());
        write_command(&mut command, &["PUSH", &value]);
        self.servers[server].node.append(&command, self.writes);
        self.servers[server].data.push(value);
        self.writes
    }

    pub fn cut(&mut self, replica: usize) {
        self.close(|pipe| pipe.replica == replica);
    }

    pub fn field(&self, server: usize, name: &str) -> String {
        let fields = self.servers[server].node.info(true, self.now);
        fields.into_iter().find(|(it, _)| it == name).expect(name).1
    }

    #[track_caller]
    pub fn assert_converged(&self) {
        let first = &self.servers[0];
        let place = |server: &Server| server.node.bookmark();
        assert!(self.servers.iter().all(|it| it.data == first.data && place(it) == place(first)));
    }

    pub fn run(&mut self, ms: u64) {
        for _ in 0..ms / 100 {
            self.now += Duration::from_millis(100);
            for server in &mut self.servers {
                server.node.tick(self.now);
                server.node.ping_if_due(self.now);
            }
            (0..5).for_each(|_| self.exchange());
        }
    }

    pub fn exchange(&mut self) {
        self.act();
        let mut pipes = std::mem::take(&mut self.pipes);
        for pipe in &mut pipes {
            if self.frozen.is_none_or(|it| it != pipe.master && it != pipe.replica) {
                self.serve(pipe);
                self.receive(pipe);
            }
        }
        self.pipes = pipes;
    }

    fn act(&mut self) {
        for server in 0..self.servers.len() {
            while let Some(action) = self.servers[server].node.poll() {
                match action {
                    Action::Connect(link, master) => self.connect(server, link, master.port.into()),
                    Action::Send(link, bytes) => {
                        let mut pipes = self.pipes.iter_mut();
                        let pipe = pipes.find(|it| it.replica == server && it.link == link);
                        pipe.into_iter().for_each(|pipe| pipe.up.extend(&bytes));
                    }
                    Action::Disconnect(link) => {
                        self.close(|it| it.replica == server && it.link == link)
                    }
                    Action::Drop(id) => self.close(|pipe| pipe.id == id),
                    Action::Feed(_) => {}
                }
            }
        }
    }

    fn connect(&mut self, replica: usize, link: LinkId, master: usize) {
        self.pipes_made += 1;
        let (id, handshake) = (ReplicaId(self.pipes_made), Some(Handshake::default()));
        let (up, down, snapshot, reader) = Default::default();
        let expect = Expect::Line;
        self.pipes.push(Pipe {
            replica,
            master,
            link,
            id,
            handshake,
            up,
            down,
            expect,
            snapshot,
            reader,
        });
        self.servers[replica].node.link_opened(link, self.now);
    }

    fn close(&mut self, is_chosen: impl Fn(&Pipe) -> bool) {
        for pipe in self.pipes.extract_if(.., |pipe| is_chosen(pipe)) {
            self.servers[pipe.master].node.detach(pipe.id);
            self.servers[pipe.replica].node.link_lost(pipe.link, "closed", self.now);
        }
    }

    fn serve(&mut self, pipe: &mut Pipe) {
        let (input, scratch, mut at) = (std::mem::take(&mut pipe.up), Scratch::default(), 0);
        while at < input.len() {
            let mut words = Vec::<&[u8]>::new();
            at += RequestParser::default()
                .parse(&input[at..], &scratch, &mut words)
                .unwrap()
                .unwrap();
            let reply = self.answer(pipe, &words).unwrap_or_else(|error| format!("-{error}\r\n"));
            pipe.down.extend(reply.bytes());
        }
        let node = &mut self.servers[pipe.master].node;
        if node.is_ready_for_stream(pipe.id) {
            node.note_caught_up(pipe.id);
            node.take_stream(pipe.id, &mut pipe.down, usize::MAX);
        }
    }

    fn answer(&mut self, pipe: &mut Pipe, words: &[&[u8]]) -> Result<String, Refusal> {
        let Server { node, data } = &mut self.servers[pipe.master];
        let Some(handshake) = &mut pipe.handshake else {
            node.hear_replica(pipe.id, words, self.now);
            return Ok(String::new());
        };
        let [b"PSYNC", id, offset, failover @ ..] = words else {
            return handshake.configure(&words[1..]).map(|_| "+OK\r\n".into());
        };
        if !failover.is_empty() {
            node.take_over(id)?;
        }
        handshake.request = Request::psync(id, offset)?;
        node.admit(handshake, self.now)?;
        match node.attach(pipe.id, "here", pipe.handshake.take().unwrap(), self.now).unwrap() {
            Offer::Continue(line) => Ok(line),
            Offer::Snapshot => {
                (pipe.snapshot, self.full_syncs) = (data.clone(), self.full_syncs + 1);
                let (line, framing) =
                    (node.begin_snapshot(pipe.id), node.streaming_framing(pipe.id));
                node.end_snapshot(pipe.id, self.now);
                Ok(format!("\n{}\n{}", line.unwrap(), framing.unwrap().header()))
            }
        }
    }

    fn receive(&mut self, pipe: &mut Pipe) {
        let (Server { node, data }, now) = (&mut self.servers[pipe.replica], self.now);
        while pipe.expect == Expect::Line
            && let Some(end) = pipe.down.iter().position(|&byte| byte == b'\n')
        {
            pipe.expect = node.hear_master(pipe.link, pipe.down.drain(..=end).as_slice(), now);
        }
        if let Expect::Snapshot { .. } = pipe.expect {
            assert!(pipe.down.is_empty(), "the stream waits for an acknowledgement");
            node.snapshot_arrived(pipe.link, now);
            if node.snapshot_accepted(pipe.link, 0) {
                (*data, pipe.expect) = (pipe.snapshot.clone(), Expect::Stream(0));
                node.applied(pipe.link, 0, data.len() as u64, now);
            }
        } else if matches!(pipe.expect, Expect::Stream(_)) && !pipe.down.is_empty() {
            let (input, scratch) = (std::mem::take(&mut pipe.down), Scratch::default());
            let commands = pipe.reader.read(&input, &scratch).unwrap();
            node.note_heard(pipe.link, now);
            if node.accept(pipe.link, commands.bytes) {
                data.extend(commands.iter().map(|words| words[1].escape_ascii().to_string()));
                node.applied(pipe.link, 0, data.len() as u64, now);
                if commands.wants_ack {
                    node.acknowledge(now);
                }
            }
        }
    }
}
