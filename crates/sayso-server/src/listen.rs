//! Takes connections, up to a bound.

use std::io::Write;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio_io_timeout::TimeoutStream;

use crate::app::App;

const CONNECTIONS: usize = 4096;
/// How long a connection may go without a whole request's head, or without taking any of its reply.
const LONGEST_IDLE: Duration = Duration::from_secs(15);
const BUFFER_BYTES: usize = 64 << 10;
const FULL: &[u8] =
    b"HTTP/1.1 503 Service Unavailable\r\nretry-after: 1\r\nconnection: close\r\ncontent-length: 0\r\n\r\n";

/// Serves until `stop`, and returns the connections that are still open.
pub async fn accept(
    listener: TcpListener,
    router: Router,
    app: &App,
    stop: impl Future<Output = ()>,
) -> GracefulShutdown {
    let (open, room, mut stop) = (GracefulShutdown::new(), Arc::new(Semaphore::new(CONNECTIONS)), pin!(stop));
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(LONGEST_IDLE).max_buf_size(BUFFER_BYTES);
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            () = &mut stop => return open,
        };
        match (accepted, room.clone().try_acquire_owned()) {
            (Ok((stream, _)), Ok(place)) => {
                let _ = stream.set_nodelay(true);
                let mut stream = TimeoutStream::new(stream);
                stream.set_write_timeout(Some(LONGEST_IDLE));
                let served = open.watch(
                    http.serve_connection(TokioIo::new(Box::pin(stream)), TowerToHyperService::new(router.clone())),
                );
                tokio::spawn(async move { drop((served.await, place)) });
            }
            (Ok((stream, _)), Err(_)) => {
                app.metrics.turned_away.inc();
                let _ = stream.into_std().and_then(|mut stream| stream.write_all(FULL));
            }
            (Err(error), _) => {
                tracing::error!(%error, "a connection could not be taken");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}
