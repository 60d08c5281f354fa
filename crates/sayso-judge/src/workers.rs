//! The threads that the models run on.

use std::process;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use rayon::{ThreadPool, ThreadPoolBuilder};
use sayso_encoder::Error;

/// Runs `work` where its parallel parts will be taken up. A forked process, as Python's servers make, has lost the
/// threads of the shared pool and would wait on them for ever.
pub(crate) fn with_workers<T: Send>(work: impl FnOnce() -> Result<T, Error> + Send) -> Result<T, Error> {
    static FIRST_PROCESS: LazyLock<u32> = LazyLock::new(process::id);
    static OWN_POOL: Mutex<Option<(u32, Arc<ThreadPool>)>> = Mutex::new(None);
    if *FIRST_PROCESS == process::id() {
        return work();
    }
    let mut own = OWN_POOL.lock().unwrap_or_else(PoisonError::into_inner);
    let pool = match own.as_ref().filter(|(process, _)| *process == process::id()) {
        Some((_, pool)) => pool.clone(),
        None => Arc::new(ThreadPoolBuilder::new().build().map_err(Error::from)?),
    };
    // A parent's pool has no threads left to stop.
    if own.as_ref().is_none_or(|(_, kept)| !Arc::ptr_eq(kept, &pool)) {
        std::mem::forget(own.replace((process::id(), pool.clone())));
    }
    drop(own);
    pool.install(work)
}
