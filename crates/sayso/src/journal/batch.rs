//! Lets threads share a commit or a query. The chain takes one writer at a time, and a commit waits for the disk.
//!
//! One thread does the jobs of all that wait, and then hands on to the first that came meanwhile.

use std::collections::VecDeque;
use std::sync::mpsc::{self, Sender};
use std::sync::{Mutex, MutexGuard, PoisonError};

const MOST_AT_ONCE: usize = 64;

pub(super) struct Batches<Job, Done>(Mutex<Line<Job, Done>>);

struct Line<Job, Done> {
    /// None tells a thread that it is to lead.
    waiting: VecDeque<(Job, Sender<Option<Done>>)>,
    has_leader: bool,
}

/// Hands on when it is dropped, so that not even a panic leaves the line waiting.
struct Lead<'a, Job, Done>(&'a Batches<Job, Done>);

impl<Job, Done> Batches<Job, Done> {
    pub fn new() -> Self {
        Self(Mutex::new(Line { waiting: VecDeque::new(), has_leader: false }))
    }

    fn line(&self) -> MutexGuard<'_, Line<Job, Done>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The result of `job`, from this thread's `work` or another's. None if that panicked.
    pub fn run(&self, job: Job, work: impl FnOnce(Vec<Job>) -> Vec<Done>) -> Option<Done> {
        let (sender, word) = mpsc::channel();
        let mut line = self.line();
        line.waiting.push_back((job, sender));
        let must_wait = std::mem::replace(&mut line.has_leader, true);
        drop(line);
        if must_wait && let Some(done) = word.recv().ok()? {
            return Some(done);
        }
        let (lead, mut line) = (Lead(self), self.line());
        let count = line.waiting.len().min(MOST_AT_ONCE);
        let (jobs, senders): (Vec<Job>, Vec<_>) = line.waiting.drain(..count).unzip();
        drop(line);
        let results = work(jobs);
        drop(lead);
        senders.into_iter().zip(results).for_each(|(sender, done)| _ = sender.send(Some(done)));
        word.recv().ok()?
    }
}

impl<Job, Done> Drop for Lead<'_, Job, Done> {
    fn drop(&mut self) {
        let mut line = self.0.line();
        line.has_leader = line.waiting.front().is_some_and(|(_, next)| next.send(None).is_ok());
    }
}
