//! Counts for Prometheus. No label holds anything that an agent wrote.

use std::time::Duration;

use axum::http::StatusCode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use sayso::Outcome;

use crate::app::App;

type Labels<const N: usize> = [(&'static str, String); N];

pub struct Metrics {
    registry: Registry,
    decisions: Family<Labels<2>, Counter>,
    requests: Family<Labels<2>, Counter>,
    seconds: Family<Labels<1>, Histogram>,
    webhooks: Family<Labels<1>, Counter>,
    broken: Gauge,
    checks: Gauge,
    waiters: Gauge,
    pub turned_away: Counter,
}

impl Metrics {
    pub fn new() -> Self {
        let mut registry = Registry::with_prefix("sayso");
        macro_rules! registered {
            ($name:literal, $help:literal, $metric:expr) => {{
                let metric = $metric;
                registry.register($name, $help, metric.clone());
                metric
            }};
        }
        let histogram: fn() -> Histogram = || Histogram::new(exponential_buckets(0.001, 2.0, 16));
        Self {
            decisions: registered!("decisions", "Verdicts that were given", Family::default()),
            requests: registered!("requests", "Requests that were answered", Family::default()),
            seconds: registered!("request_seconds", "How long requests took", Family::new_with_constructor(histogram)),
            webhooks: registered!(
                "webhooks",
                "Announcements that were sent, failed or were dropped",
                Family::default()
            ),
            broken: registered!("broken_policies", "Policies whose latest edit is not in force", Gauge::default()),
            checks: registered!(
                "checks_under_way",
                "Calls that are being decided or wait their turn",
                Gauge::default()
            ),
            waiters: registered!("waiters", "Requests that wait for a person", Gauge::default()),
            turned_away: registered!("connections_refused", "Connections past the limit", Counter::default()),
            registry,
        }
    }

    pub fn decision(&self, policy: &str, outcome: Outcome) {
        self.decisions.get_or_create(&[("policy", policy.into()), ("outcome", outcome.to_string())]).inc();
    }

    pub fn request(&self, route: String, status: StatusCode, took: Duration) {
        self.seconds.get_or_create(&[("route", route.clone())]).observe(took.as_secs_f64());
        self.requests.get_or_create(&[("route", route), ("status", status.as_str().into())]).inc();
    }

    pub fn webhook(&self, result: &str) {
        self.webhooks.get_or_create(&[("result", result.into())]).inc();
    }

    pub fn text(&self, app: &App) -> Result<String, std::fmt::Error> {
        self.broken.set(app.policies.all().values().filter(|own| own.error.is_some()).count() as i64);
        self.checks.set(app.checks.count() as i64);
        self.waiters.set(app.waiting.count() as i64);
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry).map(|()| text)
    }
}
