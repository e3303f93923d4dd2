//! A user: its passwords and its selectors, and the rules that change them.

use std::sync::Arc;

use resp_proto::split_words;
use sha2::{Digest as _, Sha256};
use subtle::{Choice, ConstantTimeEq};

use super::{DEFAULT_USER, Fault, Objection, RuleError, Selector, has_space};
use crate::CommandTable;
use crate::settings::{Secret, Settings};
use crate::table::Command;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct User {
    pub name: Arc<[u8]>,
    /// Whether it can log in. Clients that have done so stay.
    pub is_on: bool,
    pub takes_any_password: bool,
    /// It is only shown, since every payload is checked in full.
    skips_sanitizing: bool,
    pub passwords: Vec<Digest>,
    /// What the rules outside parentheses allow.
    pub root: Selector,
    pub selectors: Vec<Selector>,
}

/// All that is kept of a password.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Digest(pub [u8; 32]);

impl Digest {
    pub fn of(password: &[u8]) -> Self {
        Self(Sha256::digest(password).into())
    }

    fn from_hex(text: &[u8]) -> Result<Self, Fault> {
        let digit = |byte| HEX_DIGITS.iter().position(|&it| it == byte).map(|it| it as u8);
        let (pairs, []) = text.as_chunks() else { return Err(Fault::BadDigest) };
        let bytes = pairs.iter().map(|&[high, low]| Some(digit(high)? << 4 | digit(low)?));
        let bytes = bytes.collect::<Option<Vec<u8>>>().and_then(|it| it.try_into().ok());
        bytes.map(Self).ok_or(Fault::BadDigest)
    }
}

const HEX_DIGITS: &[u8; 16] = b"0123456789abcdef";

pub fn hex(bytes: &[u8]) -> Vec<u8> {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.map(|digit| HEX_DIGITS[usize::from(digit)]).collect()
}

impl User {
    /// One that is off, and may do nothing.
    pub fn new(name: &[u8], settings: &Settings) -> Result<Self, RuleError> {
        let fault = match name {
            [] => Fault::EmptyName,
            _ if has_space(name) => Fault::SpaceInName,
            _ => return Ok(Self::powerless(name.into(), settings)),
        };
        Err(RuleError { fault, rule: Vec::new(), place: 0 })
    }

    pub(super) fn powerless(name: Arc<[u8]>, settings: &Settings) -> Self {
        Self::with_root(name, Selector::new(settings))
    }

    /// The default user, as it is unless rules describe it.
    pub(super) fn stock(password: Option<&Secret>) -> Self {
        let mut user = Self::with_root(DEFAULT_USER.into(), Selector::unrestricted());
        user.is_on = true;
        user.set_password(password);
        user
    }

    fn with_root(name: Arc<[u8]>, root: Selector) -> Self {
        let (is_on, takes_any_password, skips_sanitizing, passwords, selectors) =
            Default::default();
        Self { name, is_on, takes_any_password, skips_sanitizing, passwords, root, selectors }
    }

    pub(super) fn set_password(&mut self, password: Option<&Secret>) {
        self.takes_any_password = password.is_none();
        self.passwords = password.iter().map(|it| Digest::of(it.as_bytes())).collect();
    }

    /// Takes as long whichever password it is, and however nearly it is one.
    pub fn accepts(&self, password: &Digest) -> bool {
        let compare = |found: Choice, own: &Digest| found | own.0.ct_eq(&password.0);
        let is_known = bool::from(self.passwords.iter().fold(Choice::from(0), compare));
        self.is_on & (self.takes_any_password | is_known)
    }

    /// Whether one can be it without logging in.
    pub(super) fn is_open(&self) -> bool {
        self.is_on && self.takes_any_password
    }

    fn all_selectors(&self) -> impl Iterator<Item = &Selector> {
        std::iter::once(&self.root).chain(&self.selectors)
    }

    pub(super) fn is_unrestricted(&self) -> bool {
        self.all_selectors().any(Selector::is_unrestricted)
    }

    /// Whether it may run a command whose arity `words` suit.
    #[inline]
    pub fn check(&self, command: &Command, words: &[&[u8]]) -> Result<(), Objection> {
        self.root.check(command, words).or_else(|first| self.check_further(command, words, first))
    }

    #[inline(never)]
    fn check_further(
        &self,
        command: &Command,
        words: &[&[u8]],
        mut greatest: Objection,
    ) -> Result<(), Objection> {
        for selector in &self.selectors {
            let Err(objection) = selector.check(command, words) else { return Ok(()) };
            greatest = greatest.max(objection);
        }
        Err(greatest)
    }

    /// Whether a selector that allows this call also lets it read any key.
    pub fn reads_every_key_in(&self, command: &Command, words: &[&[u8]]) -> bool {
        self.all_selectors().any(|it| it.reads_every_key() && it.check(command, words).is_ok())
    }

    pub fn allows_channel(&self, name: &[u8], is_pattern: bool) -> bool {
        self.all_selectors().any(|selector| selector.allows_channel(name, is_pattern))
    }

    pub(super) fn has_channels_of(&self, other: &Self) -> bool {
        self.all_selectors().map(|it| &it.channels).eq(other.all_selectors().map(|it| &it.channels))
    }

    /// After an error, some of the rules may have been applied.
    pub fn apply(
        &mut self,
        words: &[impl AsRef<[u8]>],
        table: &CommandTable,
        settings: &Settings,
    ) -> Result<(), RuleError> {
        for (rule, place) in join_selectors(words)?.into_iter().zip(1..) {
            let outcome = self.apply_one(&rule, table, settings);
            outcome.map_err(|fault| RuleError { fault, rule, place })?;
        }
        Ok(())
    }

    fn apply_one(
        &mut self,
        rule: &[u8],
        table: &CommandTable,
        settings: &Settings,
    ) -> Result<(), Fault> {
        match rule {
            [b'>', password @ ..] => self.add_password(Digest::of(password)),
            [b'#', digest @ ..] => self.add_password(Digest::from_hex(digest)?),
            [b'<', password @ ..] => self.remove_password(Digest::of(password))?,
            [b'!', digest @ ..] => self.remove_password(Digest::from_hex(digest)?)?,
            [b'(', rules @ .., b')'] => self.selectors.push(read_selector(rules, table, settings)?),
            _ => match &rule.to_ascii_lowercase()[..] {
                b"" => {}
                b"on" => self.is_on = true,
                b"off" => self.is_on = false,
                b"sanitize-payload" => self.skips_sanitizing = false,
                b"skip-sanitize-payload" => self.skips_sanitizing = true,
                b"nopass" => self.set_password(None),
                b"resetpass" => (self.takes_any_password, self.passwords) = (false, Vec::new()),
                b"clearselectors" => self.selectors.clear(),
                b"reset" => *self = Self::powerless(self.name.clone(), settings),
                _ => self.root.apply(rule, table)?,
            },
        }
        Ok(())
    }

    fn add_password(&mut self, digest: Digest) {
        self.takes_any_password = false;
        if !self.passwords.contains(&digest) {
            self.passwords.push(digest);
        }
    }

    fn remove_password(&mut self, digest: Digest) -> Result<(), Fault> {
        let at = self.passwords.iter().position(|it| *it == digest);
        self.passwords.remove(at.ok_or(Fault::NoSuchPassword)?);
        Ok(())
    }

    pub fn flags(&self) -> Vec<&'static str> {
        let state = if self.is_on { "on" } else { "off" };
        let payloads = ["sanitize-payload", "skip-sanitize-payload"];
        let password = self.takes_any_password.then_some("nopass");
        let flags = [Some(state), password, Some(payloads[usize::from(self.skips_sanitizing)])];
        flags.into_iter().flatten().collect()
    }

    /// The words that make a new user equal to this one.
    pub(super) fn rules(&self) -> Vec<Vec<u8>> {
        let mut words: Vec<Vec<u8>> = self.flags().into_iter().map(Vec::from).collect();
        words.extend(self.passwords.iter().map(|digest| [b"#", &hex(&digest.0)[..]].concat()));
        words.extend(self.root.rules());
        for selector in &self.selectors {
            let first = words.len();
            words.extend(selector.rules());
            words[first].insert(0, b'(');
            words.last_mut().expect("a selector has rules").push(b')');
        }
        words
    }
}

/// Makes one rule of each selector that is spread over several words.
fn join_selectors(words: &[impl AsRef<[u8]>]) -> Result<Vec<Vec<u8>>, RuleError> {
    let (mut rules, mut words) = (Vec::new(), words.iter().map(AsRef::as_ref));
    while let Some(first) = words.next() {
        let mut rule = first.to_vec();
        while rule.starts_with(b"(") && !rule.ends_with(b")") {
            let Some(next) = words.next() else {
                let place = rules.len() + 1;
                return Err(RuleError { fault: Fault::OpenSelector, rule: first.into(), place });
            };
            rule.push(b' ');
            rule.extend_from_slice(next);
        }
        rules.push(rule);
    }
    Ok(rules)
}

fn read_selector(
    text: &[u8],
    table: &CommandTable,
    settings: &Settings,
) -> Result<Selector, Fault> {
    let mut selector = Selector::new(settings);
    for rule in split_words(text).or(Err(Fault::Syntax))? {
        // Such a rule could be printed, but would not read back.
        if rule.ends_with(b")") || rule.iter().any(|byte| b"\"'".contains(byte)) {
            return Err(Fault::Syntax);
        }
        selector.apply(&rule, table)?;
    }
    Ok(selector)
}
