//! Where the server's memory goes: `MEMORY STATS`, `DOCTOR` and `MALLOC-STATS`.

use std::collections::BTreeMap;

use store_core::DbIndex;

use crate::commands::prelude::*;
use crate::defrag::Usage;
use crate::system::resident_bytes;

/// The memory in use, by purpose. All are bytes, but for `keys`.
pub(super) struct Breakdown {
    pub used: usize,
    pub startup: usize,
    /// What `maxmemory-clients` counts.
    pub clients: usize,
    uncounted: usize,
    scripts: usize,
    functions: usize,
    tables: BTreeMap<DbIndex, usize>,
    keys: usize,
}

impl Breakdown {
    /// Needs [`Scope::Walk`].
    pub fn of(cx: &mut Cx<'_>) -> Self {
        let (engine, mut tables, mut keys) = (cx.engine, BTreeMap::new(), 0);
        cx.in_each_shard(|access, shard| {
            keys += access.sizes(shard).map(|(_, size)| size.keys).sum::<usize>();
            for (db, bytes) in access.table_bytes(shard).filter(|&(_, bytes)| bytes > 0) {
                *tables.entry(db).or_default() += bytes;
            }
        });
        Self {
            clients: engine.clients_memory(),
            used: engine.host.used_memory(),
            startup: engine.start.used_memory,
            uncounted: engine.uncounted_memory() + engine.stream_memory().backlog,
            scripts: engine.scripting.scripts_usage.get().source_bytes,
            functions: engine.scripting.functions_usage.get().source_bytes,
            tables,
            keys,
        }
    }

    /// All that is known not to be keys and values.
    pub fn overhead(&self) -> usize {
        let others = self.startup + self.clients + self.uncounted + self.scripts + self.functions;
        self.used.min(others + self.tables.values().sum::<usize>())
    }

    pub fn dataset(&self) -> usize {
        self.used - self.overhead()
    }

    /// Of what has been allocated since the start.
    pub fn dataset_percent(&self) -> f64 {
        100.0 * ratio(self.dataset(), self.used.saturating_sub(self.startup))
    }
}

pub(super) fn ratio(part: usize, whole: usize) -> f64 {
    part as f64 / whole.max(1) as f64
}

const fn reporting(spec: Spec, summary: &'static str) -> Spec {
    spec.arity(2)
        .scope(Scope::Walk)
        .tips(&["nondeterministic_output", "request_policy:all_shards", "response_policy:special"])
        .doc("4.0.0", "", summary)
}

pub(super) const STATS: Spec =
    reporting(Spec::new("stats", stats), "Divides the memory in use by its purpose.");

fn stats(cx: &mut Cx<'_>, _: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (memory, resident) = (Breakdown::of(cx), resident_bytes());
    let peak = cx.engine.stats.note_memory(memory.used, cx.clock_reading).bytes;
    let counts = [
        ("peak.allocated", peak),
        ("total.allocated", memory.used),
        ("startup.allocated", memory.startup),
        ("clients.normal", memory.clients),
        ("lua.caches", memory.scripts),
        ("functions.caches", memory.functions),
        ("overhead.total", memory.overhead()),
        ("keys.count", memory.keys),
        ("keys.bytes-per-key", memory.dataset().checked_div(memory.keys).unwrap_or(0)),
        ("dataset.bytes", memory.dataset()),
    ];
    let ratios = [
        ("dataset.percentage", memory.dataset_percent()),
        ("peak.percentage", 100.0 * ratio(memory.used, peak)),
        ("fragmentation", ratio(resident, memory.used)),
    ];
    out.map(counts.len() + memory.tables.len() + ratios.len() + 1);
    for (name, count) in counts {
        out.bulk(name);
        out.count(count);
    }
    for (db, &bytes) in &memory.tables {
        out.bulk(format!("db.{db}"));
        out.map(2);
        // Deadlines have no table of their own.
        for (name, bytes) in [("overhead.hashtable.main", bytes), ("overhead.hashtable.expires", 0)]
        {
            out.bulk(name);
            out.count(bytes);
        }
    }
    for (name, ratio) in ratios {
        out.bulk(name);
        out.double_text(ratio.to_string());
    }
    out.bulk("fragmentation.bytes");
    out.int(resident as i64 - memory.used as i64);
    Ok(())
}

pub(super) const DOCTOR: Spec =
    reporting(Spec::new("doctor", doctor), "Says what looks wrong with the use of memory.");

/// Less than this is not worth a word, whatever its share.
const NOTABLE_BYTES: usize = 16 << 20;

fn doctor(cx: &mut Cx<'_>, _: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (memory, engine) = (Breakdown::of(cx), cx.engine);
    let is_notable = |bytes: usize| bytes > NOTABLE_BYTES.max(memory.used / 4);
    let heap = engine.host.allocator().map(|allocator| Usage::of(engine, allocator));
    let findings = [
        (
            cx.settings().maxmemory > 0 && engine.eviction.is_stuck(),
            "Memory is over maxmemory and the policy can evict nothing, so writes are refused.\n",
        ),
        (
            heap.is_some_and(|heap| is_notable(heap.resident.saturating_sub(heap.used))),
            "Much resident memory is not in use. While activedefrag is on, that should pass.\n",
        ),
        (is_notable(memory.clients), "Much memory is in clients' buffers: see CLIENT LIST.\n"),
        (is_notable(memory.scripts), "Much memory is in cached scripts: see SCRIPT FLUSH.\n"),
    ];
    let report: String = findings.iter().filter(|it| it.0).map(|it| it.1).collect();
    out.verbatim(b"txt", if report.is_empty() { "Nothing looks wrong.\n" } else { &report });
    Ok(())
}

pub(super) const MALLOC_STATS: Spec = reporting(
    Spec::new("malloc-stats", malloc_stats),
    "Names the allocator, and says how much memory it holds.",
);

fn malloc_stats(cx: &mut Cx<'_>, _: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let report = cx.engine.host.allocator().map(|allocator| {
        let heap = Usage::of(cx.engine, allocator);
        format!("{}\nallocated: {}\nresident: {}\n", allocator.name(), heap.used, heap.resident)
    });
    out.verbatim(b"txt", report.as_deref().unwrap_or("The allocator is not known.\n"));
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::transcript::check;

    #[test]
    fn reports_follow_the_data_and_the_limit() {
        check(
            r"
            a> SELECT 2               | +OK
            a> MSET x 1 y 2           | +OK
            a> MEMORY STATS           | *30 ...keys.count :2 ...db.2 *4 $23 overhead.hashtable.main :...
            a> MEMORY DOCTOR          | $21 Nothing looks wrong...
            a> CONFIG SET maxmemory 1 | +OK
            a> MEMORY DOCTOR          | $...Memory is over maxmemory ...
            a> MEMORY MALLOC-STATS    | $28 The allocator is not known...
            ",
        );
    }
}
