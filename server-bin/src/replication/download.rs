//! Receiving a full sync: the snapshot is read aside, and then takes the place of the data.

use super::blocking;
use super::link::Link;
use anyhow::{Context, bail, ensure};
use replication::{Bookmark, Framing};
use std::io::{self, BufRead, Read};
use tokio::sync::oneshot;

/// Gives the link back, with the database that the stream has selected, unless it is over.
pub async fn download(link: Link, framing: Framing, is_suspect: bool) -> Option<(Link, u32)> {
    let (alive, _until_dropped) = oneshot::channel();
    let download = Download { link, alive, has_broken: false };
    download.note_input();
    blocking(move || download.run(framing, is_suspect)).await
}

/// A link, as the threads that load a snapshot read it.
struct Download {
    link: Link,
    /// It closes when the link's task ends.
    alive: oneshot::Sender<()>,
    /// The connection failed, which says nothing against the snapshot.
    has_broken: bool,
}

impl Download {
    fn run(mut self, framing: Framing, is_suspect: bool) -> Option<(Link, u32)> {
        let outcome = self.load(framing, is_suspect);
        let Self { link, has_broken, .. } = self;
        match outcome {
            Ok(db) => return db.map(|db| (link, db)),
            Err(error) => link.driver.update(|node, now| match has_broken {
                true => node.link_lost(link.id, format_args!("{error:#}"), now),
                false => node.sync_failed(link.id, format_args!("{error:#}"), now),
            }),
        }
        None
    }

    /// Counts the unread input, all of which must be new.
    fn note_input(&self) {
        let Link { driver, id, input, .. } = &self.link;
        driver.state.lock().node.note_downloaded(*id, input.unread().len());
    }

    fn load(&mut self, framing: Framing, is_suspect: bool) -> anyhow::Result<Option<u32>> {
        let (driver, id) = (self.link.driver.clone(), self.link.id);
        let engine = &driver.engine;
        let loaded = engine.read_snapshot(&mut *self).context("its snapshot cannot be loaded")?;
        let mut trailer = vec![0; framing.trailer().len()];
        self.read_exact(&mut trailer)?;
        if !framing.is_whole(loaded.bytes, &trailer) {
            bail!("its snapshot does not end where it was said to");
        }
        driver.update(|node, now| node.snapshot_arrived(id, now));

        let saved = if is_suspect { engine.save_aside_if_shrinking(&loaded) } else { Ok(None) };
        let saved = saved.context(
            "it has lost most of its keys, and this replica's cannot be saved aside; mend that, \
             or outside a cluster give them up with REPLICAOF NO ONE and then REPLICAOF again",
        )?;
        if let Some(path) = saved {
            tracing::warn!(
                "the master has lost most of its keys, so this replica's are saved in {path:?}"
            );
        }
        let db = Bookmark::selected_db(&loaded.aux).unwrap_or(0);
        ensure!((db as usize) < engine.settings().databases, "it uses database {db}");
        Ok(engine.alone(|cx| {
            driver.change(cx, |node, _| node.snapshot_accepted(id, db)).then_some(())?;
            let node = engine.cluster_node::<crate::cluster::Node>();
            node.inspect(|node| node.hear_snapshot(&loaded.aux));
            let replaced = cx.replace_data(loaded);
            driver.update(|node, now| match &replaced {
                Ok(()) => node.applied(id, db, 0, now),
                Err(error) => node.apply_failed(error, now),
            });
            replaced.ok().map(|()| db)
        }))
    }
}

impl BufRead for Download {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.link.input.unread().is_empty() {
            let runtime = self.link.driver.runtime.clone();
            let filled = runtime.block_on(async {
                tokio::select! {
                    filled = self.link.fill(None) => filled,
                    () = self.alive.closed() => Err(io::ErrorKind::NotConnected.into()),
                }
            });
            filled.inspect_err(|_| self.has_broken = true)?;
            self.note_input();
        }
        Ok(self.link.input.unread())
    }

    fn consume(&mut self, bytes: usize) {
        self.link.input.consume(bytes);
    }
}

impl Read for Download {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.fill_buf()?.read(out).inspect(|&bytes| self.consume(bytes))
    }
}
