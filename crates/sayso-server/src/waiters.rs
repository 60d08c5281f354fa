//! Wakes the requests that wait for a person. The answer may be given on any replica, so one task asks the journal
//! for all of them.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

use crate::app::App;

const POLL: Duration = Duration::from_millis(200);

/// The ids that waited at the last look.
#[derive(Default)]
pub struct Waiters(watch::Sender<HashSet<String>>);

impl Waiters {
    /// Ends when `id` may no longer wait.
    pub async fn left_queue(&self, id: &str) {
        let mut looks = self.0.subscribe();
        while looks.changed().await.is_ok() && looks.borrow_and_update().contains(id) {}
    }
}

pub async fn follow(app: Arc<App>) {
    loop {
        tokio::time::sleep(POLL).await;
        if app.waiting.count() > 0
            && let Ok(ids) = app.look(|app| Ok(app.journal.waiting_ids()?)).await
        {
            app.waiters.0.send_replace(ids);
        }
    }
}
