//! The models that can answer a [`Decision`](crate::decide::Decision): the embedded judge, System One servers such as
//! Jev, and OpenAI-compatible chat servers. [`named`] makes any of them from a `--model` spec.

mod chat;
mod embedded;
mod spec;
mod system_one;

pub use chat::Chat;
pub use embedded::Embedded;
pub(crate) use embedded::{EMBEDDED, response_of};
pub use spec::named;
pub use system_one::SystemOne;
