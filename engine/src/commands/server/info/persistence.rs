//! The section on loading and saving.

use std::time::Duration;

use super::Report;
use crate::conditions::Condition;
use crate::stats::Count;
use crate::{Cx, Engine};

pub fn persistence(cx: &mut Cx<'_>, report: &mut Report) {
    let is_loading = cx.engine.conditions.has(Condition::Loading);
    report.field("loading", u8::from(is_loading));
    report.field("async_loading", u8::from(cx.engine.is_in_full_sync()));
    rdb(cx.engine, report);
    aof(cx.engine, report);
    if is_loading {
        loading(cx.engine, report);
    }
}

fn rdb(engine: &Engine, report: &mut Report) {
    let persistence = &engine.persistence;
    let (written, total) = persistence.images.progress();
    report.field("current_cow_size", engine.keyspace.snapshot_bytes());
    report.field("current_fork_perc", percentage(written as u64, total as u64));
    report.field("current_save_keys_processed", written);
    report.field("current_save_keys_total", total);

    // Read first, so that a save is never shown as over beside the record of the one before.
    let running = persistence.saves.current().filter(|save| save.is_running_in_background());
    let (record, started) = (persistence.saves.record(), running.and_then(|it| it.started_at()));
    report.field("rdb_changes_since_last_save", engine.unsaved_changes());
    report.field("rdb_bgsave_in_progress", u8::from(started.is_some()));
    report.field("rdb_last_save_time", engine.last_save_time().as_secs());
    report.field("rdb_last_bgsave_status", status(record.consecutive_failures == 0));
    report.field("rdb_last_bgsave_time_sec", seconds(record.last_background_time));
    let so_far = started.map(|started| engine.host.now().saturating_sub(started));
    report.field("rdb_current_bgsave_time_sec", seconds(so_far));
    report.field("rdb_saves", engine.stats.count(Count::Saves));
    report.field("rdb_saves_consecutive_failures", record.consecutive_failures);
    let load = persistence.loads.progress();
    report.field("rdb_last_load_keys_expired", load.keys_expired);
    report.field("rdb_last_load_keys_loaded", load.keys_loaded);
}

fn aof(engine: &Engine, report: &mut Report) {
    let aof = engine.persistence.aof.report(engine);
    let rewrites = &aof.rewrites;
    report.field("aof_enabled", u8::from(aof.is_enabled));
    report.field("aof_rewrite_in_progress", u8::from(rewrites.is_running()));
    report.field("aof_rewrite_scheduled", u8::from(rewrites.is_scheduled()));
    report.field("aof_last_rewrite_time_sec", seconds(rewrites.last_time));
    let so_far = rewrites.started_at.map(|started| engine.host.now().saturating_sub(started));
    report.field("aof_current_rewrite_time_sec", seconds(so_far));
    report.field("aof_last_bgrewrite_status", status(rewrites.consecutive_failures == 0));
    report.field("aof_rewrites", engine.stats.count(Count::AofRewrites));
    report.field("aof_rewrites_consecutive_failures", rewrites.consecutive_failures);
    report.field("aof_last_write_status", status(!aof.is_failing));
    if aof.is_enabled {
        report.field("aof_current_size", aof.size_bytes);
        report.field("aof_base_size", rewrites.base_bytes);
        report.field("aof_pending_rewrite", u8::from(rewrites.is_scheduled()));
        report.field("aof_buffer_length", aof.unwritten_bytes);
        report.field("aof_pending_bio_fsync", u8::from(aof.is_syncing));
        // Here no write is ever put off for a sync.
        report.field("aof_delayed_fsync", 0);
    }
}

fn seconds(time: Option<Duration>) -> i64 {
    time.map_or(-1, |time| time.as_secs() as i64)
}

fn status(is_ok: bool) -> &'static str {
    if is_ok { "ok" } else { "err" }
}

fn loading(engine: &Engine, report: &mut Report) {
    let load = engine.persistence.loads.progress();
    report.field("loading_start_time", load.started.as_secs());
    report.field("loading_total_bytes", load.total_bytes);
    report.field("loading_rdb_used_mem", load.used_memory);
    report.field("loading_loaded_bytes", load.loaded_bytes);
    report.field("loading_loaded_perc", percentage(load.loaded_bytes, load.total_bytes));
    let spent = engine.host.now().saturating_sub(load.started).as_secs_f64();
    let left = load.total_bytes.saturating_sub(load.loaded_bytes) as f64;
    let eta = spent * left / load.loaded_bytes.max(1) as f64;
    report.field("loading_eta_seconds", (eta as u64).max(1));
}

fn percentage(part: u64, whole: u64) -> String {
    format!("{:.2}", 100.0 * part as f64 / whole.max(1) as f64)
}
