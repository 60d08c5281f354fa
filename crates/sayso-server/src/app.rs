//! What all requests share, and the bounds on how much they may take.

use std::collections::HashMap;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use axum::body::{Body, HttpBody};
use axum::http::StatusCode;
use reqwest::Url;
use sayso::{Error, Journal};
use sayso_effects::MAX_CALL_BYTES;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio::time::timeout;

use crate::Settings;
use crate::metrics::Metrics;
use crate::policies::Policies;
use crate::problem::Problem;
use crate::waiters::Waiters;
use crate::webhook::Webhook;

/// How many calls are decided at once.
pub const JUDGING: usize = 48;
/// How many may be under way in all, and of one agent.
const CHECKS: (usize, usize) = (256, 128);
const WAITERS: (usize, usize) = (2048, 256);
/// Searches and previews, which may read much.
const STUDIES: usize = 6;
const LOOKUPS: usize = 1024;
/// A body's first piece is free, so that large ones cannot crowd out the usual ones.
const PIECE_BYTES: usize = 64 << 10;
const BODY_PIECES: usize = 16 * MAX_CALL_BYTES / PIECE_BYTES;
const LONGEST_QUEUEING: Duration = Duration::from_secs(3);
const HEALTH_LASTS: Duration = Duration::from_millis(200);
const LONGEST_UPLOAD: Duration = Duration::from_secs(10);

pub struct App {
    pub journal: Journal,
    pub policies: Policies,
    pub public_url: Url,
    pub hosts: Vec<String>,
    pub metrics: Metrics,
    pub waiters: Waiters,
    pub webhook: Option<Webhook>,
    pub is_stopping: watch::Sender<bool>,
    pub checks: Seats,
    pub waiting: Seats,
    /// A draft has a policy read, which takes every core.
    pub drafts: Seats,
    last_healthy: tokio::sync::Mutex<Option<Instant>>,
    judging: Arc<Semaphore>,
    studies: Arc<Semaphore>,
    lookups: Arc<Semaphore>,
    body_pieces: Arc<Semaphore>,
}

/// A bound on requests of one kind, of which no one name can take all.
pub struct Seats {
    what: &'static str,
    most: (usize, usize),
    taken: Arc<Mutex<(usize, HashMap<String, usize>)>>,
}

pub struct Seat(String, Arc<Mutex<(usize, HashMap<String, usize>)>>);

impl Seats {
    fn new(what: &'static str, most: (usize, usize)) -> Self {
        Self { what, most, taken: Arc::default() }
    }

    pub fn take(&self, name: &str) -> Result<Seat, Problem> {
        let (all, by_name) = &mut *self.taken.lock().unwrap_or_else(PoisonError::into_inner);
        if by_name.get(name).is_some_and(|own| *own >= self.most.1) {
            return Err(Problem::new(
                StatusCode::TOO_MANY_REQUESTS,
                format!("`{name}` has {} {} under way", self.most.1, self.what),
            ));
        }
        if *all >= self.most.0 {
            return Err(Problem::busy(format!("the server has {} {} under way", self.most.0, self.what)));
        }
        *all += 1;
        *by_name.entry(name.into()).or_default() += 1;
        Ok(Seat(name.into(), self.taken.clone()))
    }

    pub fn count(&self) -> usize {
        self.taken.lock().unwrap_or_else(PoisonError::into_inner).0
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let (all, by_name) = &mut *self.1.lock().unwrap_or_else(PoisonError::into_inner);
        *all -= 1;
        let rest = by_name.remove(&self.0).map(|own| own - 1).filter(|own| *own > 0);
        by_name.extend(rest.map(|own| (std::mem::take(&mut self.0), own)));
    }
}

impl App {
    pub fn new(settings: Settings) -> Result<Self, Error> {
        let Settings { journal, default, has_own_default, base, policies, public_url, hosts, webhook } = settings;
        let permits = |count| Arc::new(Semaphore::new(count));
        Ok(Self {
            policies: Policies::read(
                default.journal(journal.clone()),
                base.journal(journal.clone()),
                policies,
                has_own_default,
            )?,
            webhook: webhook.map(|(url, secret)| Webhook::new(url, &secret)).transpose()?,
            journal,
            public_url,
            hosts,
            metrics: Metrics::new(),
            waiters: Waiters::default(),
            is_stopping: watch::Sender::new(false),
            checks: Seats::new("calls", CHECKS),
            waiting: Seats::new("waits", WAITERS),
            drafts: Seats::new("previews", (1, 1)),
            last_healthy: None.into(),
            judging: permits(JUDGING),
            studies: permits(STUDIES),
            lookups: permits(LOOKUPS),
            body_pieces: permits(BODY_PIECES),
        })
    }

    /// A request's text, with its share of the memory that large bodies may take.
    pub async fn body(&self, mut body: Body) -> Result<(String, Vec<OwnedSemaphorePermit>), Problem> {
        let (mut bytes, mut share) = (Vec::new(), Vec::new());
        let read = async {
            loop {
                if body.size_hint().lower().saturating_add(bytes.len() as u64) > MAX_CALL_BYTES as u64 {
                    return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "the body is past the limit of 8 MiB"));
                }
                while (share.len() + 1) * PIECE_BYTES < bytes.len() {
                    let piece = self.body_pieces.clone().try_acquire_owned();
                    share.push(piece.map_err(|_| Problem::busy("too many large bodies are under way"))?);
                }
                let Some(frame) = poll_fn(|context| Pin::new(&mut body).poll_frame(context)).await else {
                    return Ok(());
                };
                bytes.extend_from_slice(&frame.map_err(Problem::bad)?.into_data().unwrap_or_default());
            }
        };
        timeout(LONGEST_UPLOAD, read)
            .await
            .map_err(|_| Problem::new(StatusCode::REQUEST_TIMEOUT, "the body came too slowly"))??;
        Ok((String::from_utf8(bytes).map_err(|_| Problem::bad("the body is not UTF-8"))?, share))
    }

    /// Decides about a call, when its turn comes.
    pub async fn judge<T: Send + 'static>(self: &Arc<Self>, work: impl Work<T>) -> Result<T, Problem> {
        self.in_turn(&self.judging, work).await
    }

    /// Reads much of the journal.
    pub async fn study<T: Send + 'static>(self: &Arc<Self>, work: impl Work<T>) -> Result<T, Problem> {
        self.in_turn(&self.studies, work).await
    }

    /// Reads or writes a little of it.
    pub async fn look<T: Send + 'static>(self: &Arc<Self>, work: impl Work<T>) -> Result<T, Problem> {
        self.in_turn(&self.lookups, work).await
    }

    /// The same for what every request begins with, which must not wait long for a database that hangs.
    pub async fn glance<T: Send + 'static>(self: &Arc<Self>, work: impl Work<T>) -> Result<T, Problem> {
        timeout(LONGEST_QUEUEING, self.look(work)).await.map_err(|_| Problem::busy("the journal does not answer"))?
    }

    /// Whether a decision could be recorded. Anyone may ask, so a yes is kept for a moment.
    pub async fn health(self: &Arc<Self>) -> Result<(), Problem> {
        let mut last = timeout(LONGEST_QUEUEING, self.last_healthy.lock()).await.map_err(Problem::busy)?;
        if last.is_none_or(|own| own.elapsed() > HEALTH_LASTS) {
            self.glance(|app| Ok(app.journal.probe()?)).await?;
            *last = Some(Instant::now());
        }
        Ok(())
    }

    async fn in_turn<T: Send + 'static>(
        self: &Arc<Self>,
        turns: &Arc<Semaphore>,
        work: impl Work<T>,
    ) -> Result<T, Problem> {
        let (app, start) = (self.clone(), Instant::now());
        let late = || Problem::busy("the server is overloaded");
        let turn = timeout(LONGEST_QUEUEING, turns.clone().acquire_owned())
            .await
            .ok()
            .and_then(Result::ok)
            .ok_or_else(late)?;
        let done = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            if start.elapsed() > LONGEST_QUEUEING { Err(late()) } else { work(&app) }
        });
        done.await.map_err(|_| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, "Sayso failed"))?
    }
}

/// What blocks, and so runs on a thread apart.
pub trait Work<T>: FnOnce(&App) -> Result<T, Problem> + Send + 'static {}

impl<T, F: FnOnce(&App) -> Result<T, Problem> + Send + 'static> Work<T> for F {}
