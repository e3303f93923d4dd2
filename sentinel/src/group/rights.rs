//! Noticing that an ACL denies this Sentinel a command that Redis's Sentinels do without.

use resp_proto::Frame;

use super::{Group, Who};
use crate::context::Context;
use crate::link::Request;

const INFO: &str = "info";
const INSYNC: &str = "insync";

impl Group {
    pub(super) fn review_rights(&mut self, cx: &mut Context, who: Who, to: Request, reply: &Frame) {
        let command = match to {
            Request::Info(_) | Request::Make => INFO,
            Request::Poll { .. } | Request::Order => INSYNC,
            _ => return,
        };
        let denied = &mut self.members[who].denied;
        match reply {
            Frame::Error(error) if denies(error, command) => {
                let is_news = denied.replace(command) != Some(command);
                if is_news {
                    let advice = self.advice(cx, who).unwrap_or_default();
                    cx.warn(format!("a failover of {} is not safe: {advice}", self.name));
                }
            }
            // An order is one of several commands, so its reply may be another's.
            Frame::Bulk(_) | Frame::Array(_) if to != Request::Order => {
                denied.take_if(|it| *it == command);
            }
            _ => {}
        }
    }

    /// Which rule is missing where, if any is.
    pub fn missing_right(&self, cx: &Context) -> Option<String> {
        self.members.all().find_map(|who| self.advice(cx, who))
    }

    fn advice(&self, cx: &Context, who: Who) -> Option<String> {
        let instance = &self.members[who];
        let (command, role) = (instance.denied?, instance.role.name());
        let user = if let Who::Peer(_) = who { &cx.options.user } else { &self.policy.user };
        let user = user.as_deref().unwrap_or(b"default").escape_ascii();
        let place = format!("{}:{}", cx.announced(&instance.address), instance.address.port);
        let name = command.to_uppercase();
        Some(format!("{role} {place} denies {name} to user {user}; add +{command} to that user"))
    }

    /// Whether a node is to be given its role as Redis would be, since `INSYNC` is likely to be
    /// denied and nothing is promised. The nodes of a group mostly have the same users.
    pub(super) fn does_without_orders(&self, who: Who) -> bool {
        let mut nodes = [Who::Master, who].into_iter();
        self.promise().is_none() && nodes.any(|it| self.members[it].denied == Some(INSYNC))
    }
}

fn denies(error: &[u8], command: &str) -> bool {
    error.starts_with(b"NOPERM") && error.ends_with(format!("'{command}' command").as_bytes())
}
