//! Lets decisions share a commit. The chain takes one writer at a time, and a commit waits for the disk.
//!
//! Each thread does its own work in the open transaction. The last in line commits, and none returns before that.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Instant;

use super::{Access, Fault, LONGEST_WAIT, Sql, Store, attempt};

const MOST_MEMBERS: usize = 64;

#[derive(Default)]
pub struct Batches {
    open: Mutex<Option<Batch>>,
    in_line: AtomicUsize,
}

struct Batch {
    sql: Sql,
    members: usize,
    fate: Arc<OnceLock<Result<(), Fault>>>,
}

impl Store {
    fn turn(&self) -> MutexGuard<'_, Option<Batch>> {
        self.batches.open.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn close(&self, batch: Option<Batch>, result: Result<(), Fault>) {
        if let Some(Batch { sql, fate, .. }) = batch {
            fate.get_or_init(|| self.end(sql, result));
        }
    }

    pub(super) fn in_batch<T>(&self, work: impl FnOnce(&mut Sql) -> Result<T, Fault>) -> Result<T, Fault> {
        let start = Instant::now();
        self.batches.in_line.fetch_add(1, Ordering::SeqCst);
        let mut open = self.turn();
        self.batches.in_line.fetch_sub(1, Ordering::SeqCst);
        let mut batch = match open.take() {
            Some(batch) => batch,
            // When the database is stuck, those in line must not each wait for it in turn.
            None if start.elapsed() > LONGEST_WAIT => {
                return Err(Fault::Store("it has been busy for 5 seconds".into()));
            }
            None => Batch { sql: self.begin(Access::Write)?, members: 0, fate: Arc::default() },
        };
        let (result, fate) = (attempt(&mut batch.sql, work), batch.fate.clone());
        batch.members += 1;
        if result.is_ok() && batch.members < MOST_MEMBERS && self.batches.in_line.load(Ordering::SeqCst) > 0 {
            *open = Some(batch);
        } else {
            self.close(Some(batch), result.as_ref().map(drop).map_err(Fault::clone));
        }
        drop(open);
        fate.wait().clone().and(result)
    }

    pub(super) fn between_batches<T>(&self, work: impl FnOnce() -> T) -> T {
        let mut open = self.turn();
        self.close(open.take(), Ok(()));
        work()
    }
}
