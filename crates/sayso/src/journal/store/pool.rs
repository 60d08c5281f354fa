//! A few connections, opened as they are needed.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use super::{Access, Connection, Fault, LONGEST_WAIT};

pub type Connect = Box<dyn Fn() -> Result<Box<dyn Connection>, Fault> + Send + Sync>;

pub struct Pool {
    connect: Connect,
    most: usize,
    state: Mutex<State>,
    freed: Condvar,
}

struct State {
    idle: Vec<Box<dyn Connection>>,
    lent: usize,
}

impl Pool {
    pub fn new(first: Box<dyn Connection>, most: usize, connect: Connect) -> Self {
        Self { connect, most, state: State { idle: vec![first], lent: 0 }.into(), freed: Condvar::new() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A connection, which must go to [`give_back`](Self::give_back). Readers leave the last one for the writer.
    pub fn lend(&self, access: Access) -> Result<Box<dyn Connection>, Fault> {
        let most = if access == Access::Write { self.most } else { (self.most - 1).max(1) };
        let waited = self.freed.wait_timeout_while(self.state(), LONGEST_WAIT, |state| state.lent >= most);
        let (mut state, wait) = waited.unwrap_or_else(PoisonError::into_inner);
        if wait.timed_out() {
            return Err(Fault::Store("all its connections have been busy for 5 seconds".into()));
        }
        state.lent += 1;
        let idle = state.idle.pop();
        drop(state);
        idle.map_or_else(|| (self.connect)().inspect_err(|_| self.give_back(None)), Ok)
    }

    /// None for one that has failed. Its fellows are then likely to be dead too.
    pub fn give_back(&self, connection: Option<Box<dyn Connection>>) {
        let mut state = self.state();
        state.lent -= 1;
        match connection {
            Some(own) => state.idle.push(own),
            None => state.idle.clear(),
        }
        self.freed.notify_all();
    }
}
