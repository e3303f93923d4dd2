//! Finds the master of some keys as client libraries do, and keeps to it until it fails or
//! redirects. So a master that has been replaced gets writes for as long as it takes them.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use resp_proto::Frame;
use testbed::{Client, ClusterNode, MASTER_NAME};

/// For connecting, and for asking where the master is.
const LOOKUP_TIMEOUT: Duration = Duration::from_millis(500);
const MAX_REDIRECTS: usize = 5;

/// The addresses that clients are configured with. A cluster has no Sentinels.
#[derive(Clone)]
pub struct Directory {
    pub nodes: Vec<SocketAddr>,
    pub sentinels: Vec<SocketAddr>,
}

/// A hash tag, which a list and some locks share.
pub struct Tag {
    pub index: usize,
    pub name: String,
    pub slot: u16,
}

pub enum Answer {
    Reply(Frame),
    /// The command was not sent, or got an error: it must have had no effect.
    Refused(anyhow::Error),
    /// It was sent, and no reply came.
    Unknown(anyhow::Error),
}

pub struct Route<'a> {
    directory: &'a Directory,
    slot: u16,
    timeout: Duration,
    master: Option<Client>,
    /// Whom to ask next, among the Sentinels or else the nodes.
    turn: usize,
}

impl<'a> Route<'a> {
    pub fn new(directory: &'a Directory, tag: &Tag) -> Self {
        Self { directory, slot: tag.slot, timeout: Client::TIMEOUT, master: None, turn: tag.index }
    }

    /// How long to wait for a reply.
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    pub fn send(&mut self, command: &[&str]) -> Answer {
        self.try_send(command).unwrap_or_else(Answer::Refused)
    }

    /// For commands that may be repeated.
    pub fn ask(&mut self, command: &[&str]) -> Result<Frame> {
        match self.send(command) {
            Answer::Reply(frame) => Ok(frame),
            Answer::Refused(error) | Answer::Unknown(error) => Err(error),
        }
    }

    fn try_send(&mut self, command: &[&str]) -> Result<Answer> {
        let mut master = self.master.take().map_or_else(|| self.find_master(), Ok)?;
        let mut importer = None;
        for _ in 0..MAX_REDIRECTS {
            let error = match importer.as_mut().unwrap_or(&mut master).call(command) {
                Err(error) => return Ok(Answer::Unknown(error)),
                Ok(reply) => match reply.frame {
                    Frame::Error(text) => String::from_utf8_lossy(&text).into_owned(),
                    frame => {
                        self.master = Some(master);
                        return Ok(Answer::Reply(frame));
                    }
                },
            };
            match error.split(' ').collect::<Vec<_>>()[..] {
                ["MOVED", _, address] => (master, importer) = (self.open(address.parse()?)?, None),
                ["ASK", _, address] => {
                    importer.insert(self.open(address.parse()?)?).run("ASKING")?;
                }
                _ => return Err(anyhow!(error)),
            }
        }
        bail!("too many redirections")
    }

    fn find_master(&mut self) -> Result<Client> {
        let Directory { nodes, sentinels } = self.directory;
        let guides = if sentinels.is_empty() { nodes } else { sentinels };
        self.turn += 1;
        let mut guide = Client::connect_within(guides[self.turn % guides.len()], LOOKUP_TIMEOUT)?;
        if sentinels.is_empty() {
            let owner = ClusterNode::list(&mut guide)?.into_iter().find(|it| it.owns(self.slot));
            let port = owner.context("nobody owns the slot")?.port;
            return self.open(*nodes.iter().find(|it| it.port() == port).context("no address")?);
        }
        let address = guide.text(&format!("SENTINEL GET-MASTER-ADDR-BY-NAME {MASTER_NAME}"))?;
        let mut master = self.open(address.replace(' ', ":").parse()?)?;
        ensure!(master.text("ROLE")?.starts_with("master"), "{address} is not a master");
        Ok(master)
    }

    fn open(&self, address: SocketAddr) -> Result<Client> {
        let client = Client::connect_within(address, LOOKUP_TIMEOUT)?;
        client.set_timeout(self.timeout)?;
        Ok(client)
    }
}
