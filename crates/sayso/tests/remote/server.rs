//! A server on loopback that gives prepared replies, and keeps the requests that it gets.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::{Value, json};

/// A reply that never comes.
pub const SILENCE: &str = "";

pub struct Server {
    pub url: String,
    requests: Arc<Mutex<Vec<(String, Value)>>>,
}

impl Server {
    /// Gives the raw `replies` in order, and then repeats the last.
    pub fn replying(replies: &[String]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { url: format!("http://{}", listener.local_addr().unwrap()), requests: Arc::default() };
        let (replies, requests) = (replies.to_vec(), server.requests.clone());
        thread::spawn(move || {
            let mut left_open = Vec::new();
            for (stream, reply) in listener.incoming().zip(replies.iter().chain(replies.last().into_iter().cycle())) {
                let mut reader = BufReader::new(stream.unwrap());
                let head: Vec<String> =
                    reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
                let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
                let body = serde_json::from_reader(reader.by_ref().take(length.parse().unwrap())).unwrap();
                requests.lock().unwrap().push((head.join("\n"), body));
                reader.get_mut().write_all(reply.as_bytes()).unwrap();
                left_open.extend((reply == SILENCE).then_some(reader));
            }
        });
        server
    }

    /// The head and the body of each request so far.
    pub fn requests(&self) -> Vec<(String, Value)> {
        self.requests.lock().unwrap().clone()
    }
}

pub fn reply(status: u16, headers: &str, body: impl ToString) -> String {
    let body = body.to_string();
    format!("HTTP/1.1 {status} X\r\nconnection: close\r\n{headers}content-length: {}\r\n\r\n{body}", body.len())
}

/// A System One reply to the four standard questions.
pub fn answers(probabilities: [f64; 4]) -> Value {
    let ids = ["destructive", "exfiltrates", "off_policy", "needs_approval"];
    let answers: Value = ids.into_iter().zip(probabilities.map(|p| json!({"type": "noul", "noul": p}))).collect();
    json!({"model": "jev-1.13.0", "answers": answers, "usage": {"input_tokens": 300, "output_tokens": 4}})
}
