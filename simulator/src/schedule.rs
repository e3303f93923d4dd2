//! Draws faults at random, each with its repair.

use std::ops::RangeInclusive;

use fastrand::Rng;

use crate::{Fault, Millis, NodeId};

/// A sort of fault that a schedule may draw.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// [`Fault::Kill`], and later [`Fault::Restart`].
    Kill,
    /// [`Fault::PowerOff`], and later [`Fault::Restart`].
    PowerOff,
    /// [`Fault::Kill`], and later [`Fault::RestartEmpty`].
    DiskLoss,
    /// [`Fault::Pause`], and later [`Fault::Resume`].
    Pause,
    /// [`Fault::Partition`], and later [`Fault::Heal`].
    Partition,
    /// [`Fault::OneWayPartition`], and later [`Fault::Heal`].
    OneWayPartition,
    /// [`Fault::Reset`].
    Reset,
    /// [`Fault::Stall`].
    Stall,
    /// [`Fault::ClockJump`], which is never undone.
    ClockJump,
}

/// The faults to draw from, and how often. Start from [`Faults::among`].
#[derive(Clone, Debug)]
pub struct Faults {
    /// The nodes that can be struck. Others, such as clients, are never cut off either.
    pub nodes: Vec<NodeId>,
    /// Each seed favours some of these and leaves others out, since a run full of one kind reaches
    /// states that an even mix does not.
    pub kinds: Vec<FaultKind>,
    /// The time from one fault to the next.
    pub gap_ms: RangeInclusive<Millis>,
    /// How long a fault lasts, and how far a clock jumps.
    pub length_ms: RangeInclusive<Millis>,
    /// The most nodes that may be dead or paused at once.
    pub max_stopped: usize,
}

impl Faults {
    /// Every kind of fault, about one a second and up to five seconds long.
    pub fn among(nodes: impl IntoIterator<Item = NodeId>) -> Self {
        use FaultKind::*;
        let of_nodes = [Kill, PowerOff, DiskLoss, Pause, ClockJump];
        let of_links = [Partition, OneWayPartition, Reset, Stall];
        Self {
            nodes: nodes.into_iter().collect(),
            kinds: of_nodes.into_iter().chain(of_links).collect(),
            gap_ms: 1..=2000,
            length_ms: 1..=5000,
            max_stopped: usize::MAX,
        }
    }

    /// The same, but never that kind.
    #[must_use]
    pub fn without(mut self, kind: FaultKind) -> Self {
        self.kinds.retain(|&other| other != kind);
        self
    }
}

pub struct Schedule {
    faults: Faults,
    rng: Rng,
}

impl Schedule {
    /// Weighs the kinds for this run, by listing each up to three times.
    pub fn new(mut faults: Faults, mut rng: Rng) -> Self {
        let mut kinds = Vec::from_iter(rng.choice(&faults.kinds).copied());
        for &kind in &faults.kinds {
            kinds.extend(std::iter::repeat_n(kind, rng.usize(..3)));
        }
        faults.kinds = kinds;
        Self { faults, rng }
    }

    pub fn draw_gap(&mut self) -> Millis {
        self.rng.u64(self.faults.gap_ms.clone()).max(1)
    }

    /// A fault, and perhaps its repair with the time until then.
    pub fn draw(
        &mut self,
        is_running: impl Fn(NodeId) -> bool,
    ) -> Option<(Fault, Option<(Millis, Fault)>)> {
        let running = Vec::from_iter(self.faults.nodes.iter().copied().filter(|&n| is_running(n)));
        let may_stop = self.faults.nodes.len() - running.len() < self.faults.max_stopped;
        let node = self.rng.choice(running)?;
        let length = self.rng.u64(self.faults.length_ms.clone());
        let stop = |fault, repair| may_stop.then_some((fault, Some((length, repair))));
        let cut = |fault| Some((fault, Some((length, Fault::Heal))));
        match *self.rng.choice(&self.faults.kinds)? {
            FaultKind::Kill => stop(Fault::Kill(node), Fault::Restart(node)),
            FaultKind::PowerOff => stop(Fault::PowerOff(node), Fault::Restart(node)),
            FaultKind::DiskLoss => stop(Fault::Kill(node), Fault::RestartEmpty(node)),
            FaultKind::Pause => stop(Fault::Pause(node), Fault::Resume(node)),
            FaultKind::Partition => cut(self.draw_sides(Fault::Partition)?),
            FaultKind::OneWayPartition => cut(self.draw_sides(Fault::OneWayPartition)?),
            FaultKind::Reset => Some((Fault::Reset(node), None)),
            FaultKind::Stall => Some((Fault::Stall(node, length), None)),
            FaultKind::ClockJump => {
                let sign = if self.rng.bool() { 1 } else { -1 };
                Some((Fault::ClockJump(node, sign * length.cast_signed()), None))
            }
        }
    }

    /// One node against the rest, any split in two, or two groups that others still join.
    fn draw_sides(&mut self, fault: fn(Vec<NodeId>, Vec<NodeId>) -> Fault) -> Option<Fault> {
        let mut first = self.faults.nodes.clone();
        self.rng.shuffle(&mut first);
        let any_split = self.rng.choice(1..first.len())?;
        let mut second = first.split_off(if self.rng.u8(..3) == 0 { 1 } else { any_split });
        if self.rng.u8(..3) == 0 {
            second.truncate(self.rng.usize(1..=second.len()));
        }
        Some(if self.rng.bool() { fault(first, second) } else { fault(second, first) })
    }
}
