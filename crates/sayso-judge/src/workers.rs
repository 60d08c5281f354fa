//! The threads that the models run on.

use std::process;
use std::sync::{Condvar, Mutex, PoisonError};

use rayon::{ThreadPool, ThreadPoolBuilder};
use sayso_encoder::Error;

struct Workers {
    process: u32,
    /// A forked process, as Python's servers make, has lost the threads of the shared pool and would wait on them for ever.
    own_pool: Option<ThreadPool>,
    /// How many callers have come, and how many have finished.
    turns: Mutex<(usize, usize)>,
    finished: Condvar,
}

struct Turn(&'static Workers);

impl Workers {
    fn of_this_process() -> Result<&'static Self, Error> {
        static CURRENT: Mutex<Option<&Workers>> = Mutex::new(None);
        let mut current = CURRENT.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(own) = current.filter(|own| own.process == process::id()) {
            return Ok(own);
        }
        let own_pool = current.map(|_| ThreadPoolBuilder::new().build()).transpose().map_err(Error::from)?;
        let own = Self { process: process::id(), own_pool, turns: Mutex::default(), finished: Condvar::new() };
        Ok(current.insert(Box::leak(Box::new(own))))
    }

    /// A worker that waits takes up any new work, and finishes that first. Without a bound on callers, the earliest
    /// would be buried under the later ones until its deadline had passed.
    fn turn(&'static self) -> Turn {
        let at_once = rayon::current_num_threads();
        let mut turns = self.turns.lock().unwrap_or_else(PoisonError::into_inner);
        let number = turns.0;
        turns.0 += 1;
        drop(self.finished.wait_while(turns, |(_, finished)| number >= *finished + at_once));
        Turn(self)
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.0.turns.lock().unwrap_or_else(PoisonError::into_inner).1 += 1;
        self.0.finished.notify_all();
    }
}

/// Runs `work` where its parallel parts will be taken up, in the order of the callers.
pub(crate) fn with_workers<T: Send>(work: impl FnOnce() -> Result<T, Error> + Send) -> Result<T, Error> {
    let workers = Workers::of_this_process()?;
    // A worker must never wait here, as those whose turn it is may need it.
    let _turn = rayon::current_thread_index().is_none().then(|| workers.turn());
    match &workers.own_pool {
        Some(pool) => pool.install(work),
        // On the callers' own threads, it would compete with the pool for the cores.
        None => rayon::scope(|_| work()),
    }
}
