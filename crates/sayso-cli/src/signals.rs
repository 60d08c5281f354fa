//! The signals that ask a long-running command to end.

use std::io;

/// Ends at the first of them. They are caught from this call on.
#[cfg(unix)]
pub fn to_stop() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let [terminate, interrupt, hangup, quit] =
        [SignalKind::terminate(), SignalKind::interrupt(), SignalKind::hangup(), SignalKind::quit()].map(signal);
    let (mut terminate, mut interrupt, mut hangup, mut quit) = (terminate?, interrupt?, hangup?, quit?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
            _ = hangup.recv() => {}
            _ = quit.recv() => {}
        }
    })
}

#[cfg(not(unix))]
pub fn to_stop() -> io::Result<impl Future<Output = ()>> {
    Ok(async { _ = tokio::signal::ctrl_c().await })
}
