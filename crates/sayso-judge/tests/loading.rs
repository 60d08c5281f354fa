//! In a process of its own, as it needs models that nothing has loaded yet.
#![cfg(test)]

use std::sync::{Arc, Barrier, mpsc};
use std::thread;
use std::time::Duration;

use sayso_judge::{Checker, Tagger};

#[test]
fn a_model_loads_while_every_worker_waits() {
    let release = Arc::new(Barrier::new(rayon::current_num_threads() + 1));
    let held = release.clone();
    rayon::spawn_broadcast(move |_| _ = held.wait());
    let (sender, loaded) = mpsc::channel();
    thread::spawn(move || sender.send(Checker::embedded().is_ok() && Tagger::embedded().is_ok()));
    assert_eq!(loaded.recv_timeout(Duration::from_secs(60)), Ok(true));
    release.wait();
}
