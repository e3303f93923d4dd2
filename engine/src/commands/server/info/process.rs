//! The sections on the process: what it is, and the memory and processor time that it takes.

use std::path::Path;
use std::time::Duration;

use nix::sys::utsname::uname;

use super::Report;
use crate::commands::server::memory_report::{Breakdown, ratio};
use crate::defrag::Usage;
use crate::settings::Settings;
use crate::system::{ProcessorTime, resident_bytes};
use crate::{Cx, REDIS_VERSION};

pub fn server(cx: &mut Cx<'_>, report: &mut Report) {
    let (engine, now) = (cx.engine, cx.clock_reading);
    let uptime_seconds = now.saturating_sub(engine.start.time).as_secs();
    report.field("redis_version", REDIS_VERSION);
    report.field("server_name", "cinnabar");
    report.field("cinnabar_version", env!("CARGO_PKG_VERSION"));
    report.field("redis_mode", cx.mode());
    if let Ok(os) = uname() {
        let [name, release, machine] =
            [os.sysname(), os.release(), os.machine()].map(|it| it.display());
        report.field("os", format_args!("{name} {release} {machine}"));
    }
    report.field("arch_bits", usize::BITS);
    #[cfg(target_os = "linux")]
    report.field("multiplexing_api", "epoll");
    report.field("process_id", std::process::id());
    report.field("process_supervised", engine.host.supervisor().unwrap_or("no"));
    report.field("run_id", &engine.start.run_id);
    report.field("tcp_port", cx.settings().main_port());
    report.field("server_time_usec", now.as_micros());
    report.field("uptime_in_seconds", uptime_seconds);
    report.field("uptime_in_days", uptime_seconds / 86_400);
    report.field("executable", std::env::current_exe().unwrap_or_default().display());
    report.field("config_file", engine.host.config_file().unwrap_or(Path::new("")).display());
    listeners(cx.settings(), report);
}

/// As in Redis, each kind has its own number.
fn listeners(settings: &Settings, report: &mut Report) {
    let hosts = settings.bind.iter().map(|it| ["bind=", it.host(), ","].concat());
    let hosts: String = hosts.collect();
    if settings.port != 0 {
        report.field("listener0", format_args!("name=tcp,{hosts}port={}", settings.port));
    }
    if let Some(path) = &settings.unixsocket {
        report.field("listener1", format_args!("name=unix,bind={}", path.display()));
    }
    if settings.tls_port != 0 {
        report.field("listener2", format_args!("name=tls,{hosts}port={}", settings.tls_port));
    }
}

fn scripting_memory(cx: &Cx<'_>, report: &mut Report) {
    let scripting = &cx.engine.scripting;
    let (scripts, functions) = (scripting.scripts_usage.get(), scripting.functions_usage.get());
    report.size("used_memory_lua", scripts.lua_bytes);
    report.field("used_memory_vm_eval", scripts.lua_bytes);
    report.field("used_memory_scripts_eval", scripts.source_bytes);
    report.field("number_of_cached_scripts", scripts.callables);
    report.field("number_of_functions", functions.callables);
    report.field("number_of_libraries", functions.libraries);
    report.field("used_memory_vm_functions", functions.lua_bytes);
    report.size("used_memory_vm_total", scripts.lua_bytes + functions.lua_bytes);
    report.field("used_memory_functions", functions.source_bytes);
    report.size("used_memory_scripts", scripts.source_bytes + functions.source_bytes);
}

pub fn memory(cx: &mut Cx<'_>, report: &mut Report) {
    let (engine, memory) = (cx.engine, Breakdown::of(cx));
    let (used, resident) = (memory.used, resident_bytes());
    let peak = engine.stats.note_memory(used, cx.clock_reading);

    report.size("used_memory", used);
    report.size("used_memory_rss", resident);
    report.size("used_memory_peak", peak.bytes);
    report.field("used_memory_peak_time", peak.time.as_secs());
    report.field("used_memory_peak_perc", format_args!("{:.2}%", 100.0 * ratio(used, peak.bytes)));
    report.field("used_memory_startup", memory.startup);
    if cx.reaches_shards() {
        report.field("used_memory_overhead", memory.overhead());
        report.field("used_memory_dataset", memory.dataset());
        report.field("used_memory_dataset_perc", format_args!("{:.2}%", memory.dataset_percent()));
    }
    report.field("mem_clients_normal", memory.clients);
    #[cfg(target_os = "linux")]
    if let Ok(system) = nix::sys::sysinfo::sysinfo() {
        report.size("total_system_memory", system.ram_total() as usize);
    }
    scripting_memory(cx, report);
    report.size("maxmemory", cx.settings().maxmemory);
    report.field("maxmemory_policy", cx.settings().maxmemory_policy.name());
    report.field("mem_not_counted_for_evict", engine.uncounted_memory());
    report.excess("mem_fragmentation", resident, used);
    let stream = engine.stream_memory();
    report.field("mem_replication_backlog", stream.backlog);
    report.field("mem_total_replication_buffers", stream.backlog + stream.unsent);
    report.field("mem_clients_slaves", stream.unsent);
    report.field("mem_cluster_links", engine.host.cluster_node().map_or(0, |it| it.queued_bytes()));
    report.field("mem_aof_buffer", engine.persistence.aof.report(engine).unwritten_bytes);
    if let Some(allocator) = engine.host.allocator() {
        let heap = Usage::of(engine, allocator);
        report.field("mem_allocator", allocator.name());
        report.field("allocator_allocated", heap.used);
        report.field("allocator_resident", heap.resident);
        report.excess("allocator_frag", heap.resident, heap.used);
        report.excess("rss_overhead", resident, heap.resident);
    }
    report.field("active_defrag_running", engine.defragmenter.cpu_percent());
    report.field("lazyfree_pending_objects", engine.keyspace.reclaimer().pending());
    report.field("lazyfreed_objects", engine.stats.freed(engine.keyspace.reclaimer()));
}

pub fn threads(cx: &mut Cx<'_>, report: &mut Report) {
    report.field("threads", cx.settings().threads);
}

pub fn cpu(_: &mut Cx<'_>, report: &mut Report) {
    let seconds = |time: Duration| format!("{:.6}", time.as_secs_f64());
    let (own, children) = (ProcessorTime::of_process(), ProcessorTime::of_children());
    for (ProcessorTime { user, system }, suffix) in [(own, ""), (children, "_children")] {
        report.field(&format!("used_cpu_sys{suffix}"), seconds(system));
        report.field(&format!("used_cpu_user{suffix}"), seconds(user));
    }
}
