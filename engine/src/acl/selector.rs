//! One set of commands, keys and channels. A call is allowed if one selector allows all of it.

use super::command_rules::CommandRules;
use super::pattern::Pattern;
use super::{Fault, Reason, has_space};
use crate::settings::{PubSubDefault, Settings};
use crate::table::{Command, Rights};
use crate::{Channels, CommandTable, Flag, Spec};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Selector {
    commands: CommandRules,
    /// `None` for all, here and below.
    keys: Option<Vec<(Rights, Pattern)>>,
    pub(super) channels: Option<Vec<Pattern>>,
}

/// Why a call is not allowed. Of several selectors' objections, the greatest is the one to report.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Objection {
    pub reason: Reason,
    /// The word that names the key or the channel.
    pub at: usize,
}

impl Selector {
    pub(super) fn new(settings: &Settings) -> Self {
        let channels = (settings.acl_pubsub_default == PubSubDefault::NoChannels).then(Vec::new);
        Self { commands: CommandRules::all(false), keys: Some(Vec::new()), channels }
    }

    pub(super) fn unrestricted() -> Self {
        Self { commands: CommandRules::all(true), keys: None, channels: None }
    }

    pub(super) fn is_unrestricted(&self) -> bool {
        self.commands.allows_all() && self.keys.is_none() && self.channels.is_none()
    }

    #[inline]
    pub(super) fn check(&self, command: &Command, words: &[&[u8]]) -> Result<(), Objection> {
        let spec = &command.spec;
        if !self.commands.allows(command, words) && !spec.has(Flag::NoAuth) {
            return Err(Objection { reason: Reason::Command, at: 0 });
        }
        if let Some(at) = self.first_forbidden_key(spec, words) {
            return Err(Objection { reason: Reason::Key, at });
        }
        let end = match spec.channels {
            Channels::None => return Ok(()),
            Channels::First => 2,
            Channels::All | Channels::Patterns => words.len(),
        };
        let is_pattern = spec.channels == Channels::Patterns;
        let forbidden = (1..end).find(|&at| !self.allows_channel(words[at], is_pattern));
        forbidden.map_or(Ok(()), |at| Err(Objection { reason: Reason::Channel, at }))
    }

    #[inline]
    fn first_forbidden_key(&self, spec: &Spec, words: &[&[u8]]) -> Option<usize> {
        let patterns = self.keys.as_ref()?;
        let allows = |key, needed| {
            patterns.iter().any(|(rights, it)| rights.covers(needed) && it.matches(key))
        };
        for keys in spec.key_specs() {
            let Some(most) = keys.rights else { continue };
            let mut span = keys.true_span(words);
            while span.start < span.end {
                let key = words[span.start];
                // The options are read only if they could matter.
                let by_options = |usage: crate::FromWords<crate::KeyUse>| {
                    usage(words).rights().is_some_and(|needed| allows(key, needed))
                };
                if !allows(key, most) && !keys.usage_by.is_some_and(by_options) {
                    return Some(span.start);
                }
                span.start += keys.step;
            }
        }
        None
    }

    pub(super) fn reads_every_key(&self) -> bool {
        let is_all = |(rights, it): &(Rights, Pattern)| rights.read && *it.text == *b"*";
        self.keys.as_ref().is_none_or(|patterns| patterns.iter().any(is_all))
    }

    /// A client's pattern must be one of the rules' to the letter.
    pub(super) fn allows_channel(&self, name: &[u8], is_pattern: bool) -> bool {
        let allows = |it: &Pattern| if is_pattern { *it.text == *name } else { it.matches(name) };
        self.channels.as_ref().is_none_or(|patterns| patterns.iter().any(allows))
    }

    pub(super) fn apply(&mut self, rule: &[u8], table: &CommandTable) -> Result<(), Fault> {
        match &rule.to_ascii_lowercase()[..] {
            b"allkeys" | b"~*" => self.keys = None,
            b"resetkeys" => self.keys = Some(Vec::new()),
            b"allchannels" | b"&*" => self.channels = None,
            b"resetchannels" => self.channels = Some(Vec::new()),
            b"allcommands" => self.commands = CommandRules::all(true),
            b"nocommands" => self.commands = CommandRules::all(false),
            // Valkey writes it for every user. Here nothing restricts databases.
            b"alldbs" => {}
            [b'~' | b'%', ..] => self.add_keys(rule)?,
            [b'&', ..] => {
                let patterns = self.channels.as_mut().ok_or(Fault::AfterAllChannels)?;
                let pattern = read_pattern(&rule[1..])?;
                if !patterns.contains(&pattern) {
                    patterns.push(pattern);
                }
            }
            [sign @ (b'+' | b'-'), subject @ ..] => {
                self.commands.apply(*sign == b'+', subject, table)?;
            }
            _ => return Err(Fault::Syntax),
        }
        Ok(())
    }

    fn add_keys(&mut self, rule: &[u8]) -> Result<(), Fault> {
        let patterns = self.keys.as_mut().ok_or(Fault::AfterAllKeys)?;
        let mut parts = rule.splitn(2, |&byte| byte == b'~');
        let (read, write) = match &parts.next().unwrap_or_default().to_ascii_uppercase()[..] {
            b"" | b"%RW" | b"%WR" => (true, true),
            b"%R" => (true, false),
            b"%W" => (false, true),
            _ => return Err(Fault::Syntax),
        };
        let pattern = read_pattern(parts.next().unwrap_or_default())?;
        match patterns.iter_mut().find(|(_, other)| *other == pattern) {
            Some((had, _)) => *had = Rights { read: had.read | read, write: had.write | write },
            None => patterns.push((Rights { read, write }, pattern)),
        }
        Ok(())
    }

    pub fn command_rules(&self) -> Vec<Vec<u8>> {
        self.commands.rules()
    }

    pub fn key_rules(&self) -> Vec<Vec<u8>> {
        let rule = |(rights, pattern): &(Rights, Pattern)| {
            let lead: &[u8] = match (rights.read, rights.write, &*pattern.text) {
                // `~*` would not read back with the patterns around it.
                (true, true, b"*") => b"%RW~",
                (true, true, _) => b"~",
                (true, false, _) => b"%R~",
                (false, ..) => b"%W~",
            };
            [lead, &pattern.text].concat()
        };
        self.keys.as_ref().map_or_else(|| vec![b"~*".into()], |it| it.iter().map(rule).collect())
    }

    pub fn channel_rules(&self) -> Vec<Vec<u8>> {
        let rule = |pattern: &Pattern| [b"&", &*pattern.text].concat();
        let patterns = self.channels.as_ref();
        patterns.map_or_else(|| vec![b"&*".into()], |it| it.iter().map(rule).collect())
    }

    /// They mean the same under either `acl-pubsub-default`.
    pub(super) fn rules(&self) -> Vec<Vec<u8>> {
        let reset = self.channels.iter().map(|_| b"resetchannels".into()).collect();
        [self.key_rules(), reset, self.channel_rules(), self.command_rules()].concat()
    }
}

fn read_pattern(text: &[u8]) -> Result<Pattern, Fault> {
    if has_space(text) { Err(Fault::Syntax) } else { Ok(Pattern::new(text)) }
}
