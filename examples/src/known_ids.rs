//! A Bloom filter of a table's ids, to ask before the cache. It turns away made-up ids, which are
//! all different, so that cached nulls would only fill memory.

use std::sync::LazyLock;

use redis::{ConnectionLike, RedisError, RedisResult, Script, cmd, pipe};

const FALSE_POSITIVES: f64 = 0.001;

/// A plain `BF.ADD` would make a filter of this one id, which would then deny all the others.
static ADD: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "for _, filter in ipairs(KEYS) do
             if redis.call('EXISTS', filter) == 1 then redis.call('BF.ADD', filter, ARGV[1]) end
         end",
    )
});

/// The filter. Until it is built, and if it is lost, every id may exist.
pub struct KnownIds {
    filter: String,
    building: String,
}

impl KnownIds {
    /// The filter of this table.
    pub fn new(table: &str) -> Self {
        Self { filter: format!("ids:{{{table}}}"), building: format!("ids:{{{table}}}:building") }
    }

    /// If it says no, there is no such row.
    pub fn may_exist(&self, redis: &mut dyn ConnectionLike, id: &str) -> RedisResult<bool> {
        let mut both = pipe();
        both.atomic().exists(&self.filter).cmd("BF.EXISTS").arg(&self.filter).arg(id);
        let (is_built, is_in): (bool, bool) = both.query(redis)?;
        Ok(is_in || !is_built)
    }

    /// Call it after an insert has been committed, and before the id is given to anyone.
    pub fn add(&self, redis: &mut dyn ConnectionLike, id: &str) -> RedisResult<()> {
        ADD.key(&self.filter).key(&self.building).arg(id).invoke(redis)
    }

    /// Builds the filter anew, which also forgets deleted rows. `scan` must begin its reading of the
    /// table only when it is called. Let one process do this at a time, under a lock.
    pub fn rebuild<E: From<RedisError>, Pages: IntoIterator<Item = Result<Vec<String>, E>>>(
        &self,
        redis: &mut dyn ConnectionLike,
        expected_rows: u64,
        scan: impl FnOnce() -> Pages,
    ) -> Result<(), E> {
        let mut begin = pipe();
        begin.del(&self.building).cmd("BF.RESERVE").arg(&self.building);
        begin.arg(FALSE_POSITIVES).arg(expected_rows.max(1)).exec(redis)?;
        for page in scan() {
            let ids = page?;
            if !ids.is_empty() {
                let mut insert = cmd("BF.INSERT");
                insert.arg(&self.building).arg(&["NOCREATE", "ITEMS"]).arg(ids);
                insert.query::<Vec<bool>>(redis)?;
            }
        }
        Ok(cmd("RENAME").arg(&self.building).arg(&self.filter).exec(redis)?)
    }
}
