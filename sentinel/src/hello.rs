//! The message by which Sentinels find each other and spread the newest address of a master.

use crate::address::Address;
use crate::config::parse_id;
use crate::{Epoch, number, printable};

/// The channel, on every node and Sentinel, to which hellos are published.
pub const HELLO_CHANNEL: &str = "__sentinel__:hello";

#[derive(Debug, PartialEq, Eq)]
pub struct Hello<'a> {
    pub from: Address,
    pub id: &'a str,
    pub epoch: Epoch,
    pub name: &'a str,
    pub master: Address,
    pub config_epoch: Epoch,
}

impl<'a> Hello<'a> {
    pub fn parse(message: &'a [u8]) -> Option<Self> {
        // The name is what the other fields leave, so it may hold commas.
        let mut front = printable(message)?.splitn(5, ',');
        let from = Address::parse(front.next()?, front.next()?)?;
        let (id, epoch) = (parse_id(front.next()?.as_bytes())?, number(front.next()?)?);
        let mut back = front.next()?.rsplitn(4, ',');
        let (config_epoch, port) = (number(back.next()?)?, back.next()?);
        let master = Address::parse(back.next()?, port)?;
        Some(Self { from, id, epoch, name: back.next()?, master, config_epoch })
    }
}

impl std::fmt::Display for Hello<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { from, id, epoch, name, master, config_epoch } = self;
        write!(f, "{},{},{id},{epoch},{name},", from.host, from.port)?;
        write!(f, "{},{},{config_epoch}", master.host, master.port)
    }
}
